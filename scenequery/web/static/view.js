// A view holds none of the user's work. It draws what the server says of the address's parameters.

import { download, Refusal } from "./api.js";
import { $, say } from "./dom.js";
import { note } from "./route.js";
import { complain, status } from "./status.js";

/** A subclass has `fetch(following)`, which asks the server, and `draw(reply)`. */
export class View {
  parameters = {};
  reply = null;
  /** Whether the latest reply carries on from the one before, so that the user keeps their place. */
  following = false;
  /** Whether newer parameters have overtaken the latest reply, and whether to draw it even so. */
  isOvertaken = false;
  drawsOvertaken = false;
  #state;
  #tasks = 0;
  #last = Promise.resolve();
  #loadWaits = false;

  constructor(name) {
    this.root = $(name);
    this.find = (selector) => this.root.querySelector(selector);
  }

  open(parameters) {
    this.parameters = parameters;
    this.load();
  }

  /** The user has changed what the view shows. */
  change(parameters, anew = true) {
    note((this.parameters = parameters), anew);
    this.load();
  }

  get isBehind() {
    return !this.#tasks && this.#state !== status.state;
  }

  /** A dragged slider outruns the server, so only the newest parameters are asked for. */
  load(following = false) {
    if (this.#loadWaits) return;
    this.#loadWaits = true;
    const asked = this.parameters;
    const fetch = async () => {
      this.#loadWaits = false;
      this.following = following && asked === this.parameters;
      try {
        return await this.fetch(this.following);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        return { mistake: error.message, state: status.state };
      }
    };
    this.#enqueue(fetch, following);
  }

  /** Sends a change, after those before it, and draws the reply. */
  act(request) {
    const on = this.parameters;
    this.#enqueue(async () => {
      const reply = await request();
      complain(null);
      this.following = true;
      return on === this.parameters ? reply : null;
    });
  }

  /** If the server no longer has what is on show, that is renewed for another try. */
  download(path, parameters) {
    download(path, parameters).catch((error) => {
      complain(error);
      this.load(true);
    });
  }

  /** Called when a request has failed, and when the parameters could not be understood. */
  failed() {}

  #enqueue(request, quietly = false) {
    this.#tasks++;
    if (!quietly) this.root.ariaBusy = true;
    this.#last = this.#last.then(async () => {
      const asked = this.parameters;
      try {
        const reply = await request();
        this.isOvertaken = asked !== this.parameters;
        if (reply && (!this.isOvertaken || this.drawsOvertaken)) this.#show(reply);
      } catch (error) {
        this.#state = null;
        complain(error);
        this.failed();
      }
      if (!--this.#tasks) this.root.ariaBusy = false;
    });
  }

  #show(reply) {
    this.#state = reply.state;
    say(this.find(".mistake"), reply.mistake);
    this.find(".answer").inert = Boolean(reply.mistake);
    if (reply.mistake) return this.failed(reply.mistake);
    this.draw((this.reply = reply));
  }
}
