// Nothing is answered, saved or undone before the user has seen the photo that it is about.

const SEEN_MILLISECONDS = 150;
const DOUBLE_CLICK_MILLISECONDS = 600;

export class Gate {
  /** Each button, and whether it may act on a photo that could not be loaded. */
  #buttons = new Map();
  #picture = null;
  #isOpen = false;
  #isBlind = false;
  #isActing = false;
  #shownAt = 0;
  #turn = 0;

  /** The button acts only on a photo that is in sight, and not while an action is under way. */
  guard(button, action, { evenBlind = false } = {}) {
    this.#buttons.set(button, evenBlind);
    button.ariaDisabled = !this.#lets(button);
    button.onclick = async ({ detail }) => {
      const sinceShown = performance.now() - this.#shownAt;
      if (!this.#lets(button) || (detail > 1 && sinceShown < DOUBLE_CLICK_MILLISECONDS)) return;
      if (!this.#isInSight()) return this.#picture.scrollIntoView({ block: "center" });
      this.shut();
      this.#isActing = true;
      await action();
      this.#isActing = false;
      this.show(this.#picture);
    };
    return button;
  }

  shut() {
    this.#turn++;
    this.#set(false);
  }

  /** `picture` is the image that is now on show, or null if there is none. */
  async show(picture) {
    if (picture === this.#picture && this.#isOpen) return;
    this.shut();
    this.#picture = picture;
    if (this.#isActing) return;
    const turn = this.#turn;
    const hasFailed = await picture?.decode().catch(() => true);
    if (turn !== this.#turn) return;
    this.#isBlind = Boolean(hasFailed);
    if (hasFailed) picture.addEventListener("load", () => this.#healed(picture), { once: true });
    this.#shownAt = performance.now();
    setTimeout(() => turn === this.#turn && this.#set(true), SEEN_MILLISECONDS);
  }

  #healed(picture) {
    if (picture !== this.#picture) return;
    this.shut();
    this.show(picture);
  }

  #lets(button) {
    return this.#isOpen && (!this.#isBlind || this.#buttons.get(button));
  }

  #set(isOpen) {
    this.#isOpen = isOpen;
    for (const button of this.#buttons.keys()) {
      if (button.isConnected) button.ariaDisabled = !this.#lets(button);
      else this.#buttons.delete(button);
    }
  }

  #isInSight() {
    if (!this.#picture) return true;
    const { top, bottom } = this.#picture.getBoundingClientRect();
    const middle = (top + bottom) / 2;
    return middle > 0 && middle < innerHeight;
  }
}
