// A view holds none of the user's work. It draws what the server says of the address's parameters.

import { download, Refusal } from "./api.js";
import { $, say } from "./dom.js";
import { linkTo, note } from "./route.js";
import { complain, status } from "./status.js";

/** A subclass has `fetch()`, which asks the server, and `draw(reply)`. */
export class View {
  parameters = {};
  reply = null;
  /** Whether the latest reply carries on from the one before, so that the user keeps their place. */
  following = false;
  /** Whether newer parameters have overtaken the latest reply, and whether to draw it even so. */
  isOvertaken = false;
  drawsOvertaken = false;
  #state;
  #drawnFor;
  #tasks = 0;
  #last = Promise.resolve();
  #loadWaits = false;

  constructor(name) {
    this.root = $(name);
  }

  get isBehind() {
    return !this.#tasks && this.#state !== status.state;
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  open(parameters) {
    this.parameters = parameters;
    if (!this.#isDrawn) this.clear();
    this.load();
  }

  /** The user has changed what the view shows. `anew` makes that a step for Back. */
  change(parameters, anew = true) {
    note((this.parameters = parameters), anew);
    this.load();
  }

  /** A dragged slider outruns the server, so only the newest parameters are asked for. */
  load({ quietly = false } = {}) {
    if (!quietly) this.root.ariaBusy = true;
    if (this.#loadWaits) return;
    this.#loadWaits = true;
    this.#enqueue(async () => {
      this.#loadWaits = false;
      this.following = this.#isDrawn;
      try {
        return await this.fetch();
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        return { mistake: error.message, state: status.state };
      }
    });
  }

  /** Sends a change, after those before it, and draws the reply. Resolves when that is over. */
  act(request) {
    const on = this.parameters;
    this.root.ariaBusy = true;
    return this.#enqueue(async () => {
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
      this.load();
    });
  }

  /** Puts away what is on show, since it belongs to other parameters. */
  clear() {}

  /** Follows the message that the parameters could not be understood. */
  drawMistake() {}

  get #isDrawn() {
    return this.#drawnFor === linkTo(this.parameters);
  }

  #enqueue(request) {
    this.#tasks++;
    return (this.#last = this.#last.then(async () => {
      const asked = this.parameters;
      try {
        const reply = await request();
        this.isOvertaken = asked !== this.parameters;
        if (reply && (!this.isOvertaken || this.drawsOvertaken)) this.#show(reply, asked);
      } catch (error) {
        this.#state = null;
        complain(error);
      }
      if (!--this.#tasks) this.root.ariaBusy = false;
    }));
  }

  #show(reply, asked) {
    this.#state = reply.state;
    say(this.find(".mistake"), reply.mistake);
    this.find(".answer").inert = Boolean(reply.mistake);
    if (reply.mistake) this.drawMistake();
    else this.draw((this.reply = reply));
    this.#drawnFor = linkTo(asked);
  }
}
