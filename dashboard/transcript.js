/**
 * A task's transcript. Only a window of it is in the page, which slides as the reader scrolls and
 * follows the end while they are there.
 */

import { get, taskPath } from './api.js';
import { Blocks } from './blocks.js';
import { fill, h } from './dom.js';
import { coalesce, listen } from './live.js';
import { problemBox } from './parts.js';

/** @import {EventPage, Event as TaskEvent} from './types.js' */

/** Three of the API's pages, so that dropping a third makes room for one. */
const MOST_EVENTS = 1500;
const MOST_CHARACTERS = 200_000;
/** How near an edge of the window the reader is when the next page is fetched. */
const MARGIN_PIXELS = 600;

export class Transcript {
  /** @type {TaskEvent[]} */
  #events = [];
  #hasEarlier = false;
  #hasLater = false;
  /** The window reached the end when it was last fetched, so what comes next is live. */
  #isCurrent = true;
  /**
   * What the stream has brought, as long as the window lacks nothing else. It saves a request.
   * @type {TaskEvent[] | undefined}
   */
  #arrived;
  /** @type {'start' | 'end' | undefined} */
  #jump = 'end';
  #blocks = new Blocks();
  #lines = h('div', 'lines', this.#blocks.element);
  #scroller = h('div', {
    class: 'scroller',
    tabindex: '0',
    role: 'region',
    'aria-label': 'Transcript',
    scroll: () => this.#onScroll(),
  });
  #toStart = h('button', { hidden: true, click: () => this.#jumpTo('start') }, '↑ Start');
  #toEnd = h('button', { hidden: true, click: () => this.#jumpTo('end') }, '↓ Latest');
  element = h('div', 'transcript', this.#scroller, h('div', 'jumps', this.#toStart, this.#toEnd));

  #fetch = coalesce(
    () => this.#fetchWhatLacks(),
    0,
    (problem) => fill(this.#scroller, problemBox(problem)),
  );

  /**
   * @param {string} id
   * @param {HTMLElement} opening Shown before the first event.
   * @param {AbortSignal} until
   */
  constructor(id, opening, until) {
    this.path = `${taskPath(id)}/events`;
    this.opening = opening;
    this.until = until;
    this.#lines.prepend(opening);
    this.#scroller.append(this.#lines);
    listen(until, ({ name, event }) => {
      if (name !== 'ready' && event?.task_id !== id) return;
      if (!event || (this.#arrived?.push(event) ?? 0) > MOST_EVENTS / 3) this.#arrived = undefined;
      // After the rest of this chunk of the stream.
      queueMicrotask(this.#fetch);
      this.#hasLater = true;
    });
    this.#fetch();
  }

  /** @param {'start' | 'end'} edge */
  #jumpTo(edge) {
    this.#jump = edge;
    this.#fetch();
  }

  #below() {
    const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
    return scrollHeight - scrollTop - clientHeight;
  }

  #wantsLater = () => this.#hasLater && this.#below() < MARGIN_PIXELS;
  #wantsEarlier = () => this.#hasEarlier && this.#scroller.scrollTop < MARGIN_PIXELS;

  #onScroll() {
    this.#toStart.hidden = !this.#hasEarlier;
    this.#toEnd.hidden = this.#below() < MARGIN_PIXELS / 4;
    if (this.#wantsLater() || this.#wantsEarlier()) this.#fetch();
  }

  async #fetchWhatLacks() {
    if (this.until.aborted) return;
    if (this.#jump) await this.#fetchEdge(this.#jump);
    else if (this.#wantsLater()) await this.#fetchLater();
    else if (this.#wantsEarlier()) await this.#fetchEarlier();
    this.#onScroll();
  }

  /** @param {'start' | 'end'} edge */
  async #fetchEdge(edge) {
    const isEnd = edge === 'end';
    this.#hasLater = false;
    this.#arrived = undefined;
    /** @type {EventPage} */
    const page = await get(this.path, isEnd ? { before: Number.MAX_SAFE_INTEGER } : {});
    if (this.#jump === edge) this.#jump = undefined;
    this.#hasLater ||= !isEnd && page.has_more;
    this.#isCurrent = isEnd || !page.has_more;
    this.#show(page.events, isEnd && page.has_more);
    this.#scroller.scrollTop = isEnd ? this.#scroller.scrollHeight : 0;
  }

  async #fetchLater() {
    const wasCurrent = this.#isCurrent;
    this.#hasLater = false;
    const page = await this.#pageAfter(this.#events.at(-1)?.cursor ?? 0);
    const follows = wasCurrent && this.#below() < 4;
    this.#hasLater ||= page.has_more;
    const events = this.#events.concat(page.events);
    const surplus = this.#surplus(events, (near) => near[0]);
    if (surplus) {
      this.#show(events.slice(surplus), true);
    } else {
      this.#events = events;
      for (const event of page.events) this.#blocks.add(event);
    }
    this.#isCurrent = !page.has_more;
    // Paging through a flood would fall ever further behind.
    if (follows && page.has_more) this.#jump = 'end';
    if (follows) this.#scroller.scrollTop = this.#scroller.scrollHeight;
  }

  /** @type {(cursor: number) => Promise<Omit<EventPage, 'cursor'>>} */
  async #pageAfter(cursor) {
    const arrived = this.#arrived;
    this.#arrived = [];
    if (arrived)
      return { events: arrived.filter((event) => event.cursor > cursor), has_more: false };
    let page;
    try {
      page = await get(this.path, { cursor });
      return page;
    } finally {
      if (!page || page.has_more) this.#arrived = undefined;
    }
  }

  async #fetchEarlier() {
    /** @type {EventPage} */
    const page = await get(this.path, { before: this.#events[0].cursor });
    const events = page.events.concat(this.#events);
    const surplus = this.#surplus(events.toReversed(), (near) => near.at(-1));
    if (surplus) [this.#hasLater, this.#isCurrent, this.#arrived] = [true, false, undefined];
    this.#show(events.slice(0, events.length - surplus), page.has_more);
  }

  /**
   * How many events to drop from the start of these: a third, once they outgrow a window. What is
   * near the view stays, or a window of folded tool output would slide back and forth for ever.
   * @param {TaskEvent[]} events
   * @param {(near: number[]) => number | undefined} firstToKeep
   */
  #surplus(events, firstToKeep) {
    const characters = events.reduce((sum, event) => sum + event.text.length, 0);
    if (events.length <= MOST_EVENTS && characters <= MOST_CHARACTERS) return 0;
    const kept = firstToKeep(this.#cursorsWithin(2 * MARGIN_PIXELS));
    const third = Math.floor(events.length / 3);
    return events.findIndex((event) => event.cursor === kept) >= third ? third : 0;
  }

  /** @param {number} pixels From the view. */
  #cursorsWithin(pixels) {
    const view = this.#scroller.getBoundingClientRect();
    const isNear = (/** @type {DOMRect} */ box) =>
      box.bottom > view.top - pixels && box.top < view.bottom + pixels;
    const near = [...this.#blocks.anchors].filter(([, each]) =>
      isNear(each.getBoundingClientRect()),
    );
    return near.map(([cursor]) => cursor);
  }

  /**
   * Draws the window afresh, with what the reader was looking at in the same place.
   * @type {(events: TaskEvent[], hasEarlier: boolean) => void}
   */
  #show(events, hasEarlier) {
    const [cursor] = this.#cursorsWithin(0);
    const place = () => this.#blocks.anchors.get(cursor)?.getBoundingClientRect().top;
    const before = place();

    const blocks = new Blocks();
    for (const event of events) blocks.add(event);
    this.#blocks.element.replaceWith(blocks.element);
    [this.#blocks, this.#events, this.#hasEarlier] = [blocks, events, hasEarlier];
    this.opening.hidden = hasEarlier;

    const after = place();
    if (before !== undefined && after !== undefined) this.#scroller.scrollTop += after - before;
  }
}
