// Nothing is answered, saved or undone before the user has seen the photo that it is about.

const SEEN_MILLISECONDS = 150;
const DOUBLE_CLICK_MILLISECONDS = 600;

export class Gate {
  #buttons = new Set();
  #picture = null;
  #isOpen = false;
  #shownAt = 0;
  #turn = 0;

  /** The button does its action once for each showing of a photo that is in sight. */
  guard(button, action) {
    this.#buttons.add(button);
    button.ariaDisabled = !this.#isOpen;
    button.onclick = ({ detail }) => {
      const isSecondClick = detail > 1 && performance.now() - this.#shownAt < DOUBLE_CLICK_MILLISECONDS;
      if (!this.#isOpen || isSecondClick) return;
      if (!this.#isInSight()) return this.#picture.scrollIntoView({ block: "center" });
      this.shut();
      action();
    };
    return button;
  }

  shut() {
    this.#turn++;
    this.#set(false);
  }

  /** `picture` is the image that is now on show, or null if there is none. */
  async show(picture = this.#picture) {
    const isNew = picture !== this.#picture;
    if (!isNew && this.#isOpen) return;
    this.shut();
    const turn = this.#turn;
    this.#picture = picture;
    await picture?.decode().catch(() => {});
    this.#shownAt = performance.now();
    setTimeout(() => turn === this.#turn && this.#set(true), SEEN_MILLISECONDS);
  }

  #set(isOpen) {
    this.#isOpen = isOpen;
    for (const button of this.#buttons) {
      if (button.isConnected) button.ariaDisabled = !isOpen;
      else this.#buttons.delete(button);
    }
  }

  #isInSight() {
    const { top, bottom } = this.#picture?.getBoundingClientRect() ?? { top: 1, bottom: 1 };
    const middle = (top + bottom) / 2;
    return middle > 0 && middle < innerHeight;
  }
}
