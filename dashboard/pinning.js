/**
 * Holds a scrolling view at its end, or at one of its elements, until the reader scrolls away. It
 * stays there whatever grows in it or takes room around it.
 */

/** Scroll positions have fractions. */
const SLACK_PIXELS = 4;
const HEADROOM_PIXELS = 16;

/** @typedef {'end' | (() => Element | undefined)} Pin */

export class Pinning {
  /** @type {Pin | undefined} */
  #pin;
  #scroller;
  #canFollow;
  /** The view as it was last left. */
  #left = { top: 0, height: 0, contents: 0 };

  /**
   * @param {HTMLElement} scroller
   * @param {HTMLElement} contents
   * @param {() => boolean} canFollow Whether the end of the contents is the live one.
   * @param {AbortSignal} until
   */
  constructor(scroller, contents, canFollow, until) {
    this.#scroller = scroller;
    this.#canFollow = canFollow;
    const sizes = new ResizeObserver(() => {
      this.noticeReader();
      this.restore();
    });
    sizes.observe(scroller);
    sizes.observe(contents);
    until.addEventListener('abort', () => sizes.disconnect());
    scroller.addEventListener('scroll', () => this.noticeReader());
    // What the reader unfolds stays where they see it.
    contents.addEventListener('click', ({ target }) => {
      if (target instanceof Element && target.closest('summary')) this.#pin = undefined;
    });
  }

  get isFollowing() {
    return this.#pin === 'end';
  }

  /** The pixels below the view. */
  get below() {
    const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
    return scrollHeight - scrollTop - clientHeight;
  }

  /** @param {Pin | undefined} pin */
  pinTo(pin) {
    this.#pin = pin;
    this.restore();
  }

  /** Call it before a change of the contents, since a scroll event comes only with the next frame. */
  noticeReader() {
    const now = this.#view();
    const hasMoved = Math.abs(now.top - this.#left.top) >= 1;
    // The browser itself moves a view that has grown, or whose contents have shrunk.
    const isResized = now.height !== this.#left.height || now.contents < this.#left.contents;
    if (!hasMoved || (isResized && this.#pin)) return;
    const isAtEnd = this.#left.contents - now.top - now.height < SLACK_PIXELS;
    this.#pin = isAtEnd && this.#canFollow() ? 'end' : undefined;
    this.#left = now;
  }

  /** Call it after a change of the contents. */
  restore() {
    const scroller = this.#scroller;
    const pinned = this.#pin === 'end' ? undefined : this.#pin?.();
    if (this.isFollowing) scroller.scrollTop = scroller.scrollHeight;
    if (pinned) {
      const distance = pinned.getBoundingClientRect().top - scroller.getBoundingClientRect().top;
      scroller.scrollTop += distance - HEADROOM_PIXELS;
    }
    this.#left = this.#view();
  }

  #view() {
    const { scrollTop, clientHeight, scrollHeight } = this.#scroller;
    return { top: scrollTop, height: clientHeight, contents: scrollHeight };
  }
}
