/**
 * A task's transcript. Only a window of it is in the page, which slides as the reader scrolls and
 * follows the end while they are there.
 */

import { get, taskPath } from './api.js';
import { Blocks } from './blocks.js';
import { fill, h } from './dom.js';
import { coalesce, listen } from './live.js';
import { problemBox } from './parts.js';

/** @import {EventPage, TaskEvent} from './types.js' */

/** A few of the API's pages. */
const MOST_EVENTS = 1500;
const MOST_CHARACTERS = 256_000;
/** How near an edge of the window the reader is when the next page is fetched. */
const MARGIN_PIXELS = 600;

export class Transcript {
  /** @type {TaskEvent[]} */
  #events = [];
  #hasEarlier = false;
  #hasLater = false;
  /** The window reached the end when it was last fetched, so what comes next is live. */
  #isCurrent = true;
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
      this.#hasLater = true;
      this.#fetch();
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
    // A window that is full and yet short would otherwise slide back and forth for ever.
    const mayGoBack = this.#below() > MARGIN_PIXELS || this.#excess(this.#events, 2) === 0;
    if (this.#wantsLater() || (this.#wantsEarlier() && mayGoBack)) this.#fetch();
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
    /** @type {EventPage} */
    const page = await get(this.path, { cursor: this.#events.at(-1)?.cursor });
    const follows = wasCurrent && this.#below() < 4;
    this.#hasLater ||= page.has_more;
    const events = this.#events.concat(page.events);
    if (this.#excess(events)) {
      this.#show(events.slice(this.#excess(events, 1.5)), true);
    } else {
      this.#events = events;
      for (const event of page.events) this.#blocks.add(event);
    }
    this.#isCurrent = !page.has_more;
    // Paging through a flood would fall ever further behind.
    if (follows && page.has_more) this.#jump = 'end';
    if (follows) this.#scroller.scrollTop = this.#scroller.scrollHeight;
  }

  async #fetchEarlier() {
    /** @type {EventPage} */
    const page = await get(this.path, { before: this.#events[0].cursor });
    const events = page.events.concat(this.#events);
    const excess = this.#excess(events.toReversed());
    if (excess) [this.#hasLater, this.#isCurrent] = [true, false];
    this.#show(events.slice(0, events.length - excess), page.has_more);
  }

  /**
   * How many events must go from the start for the rest to fit a window, or a part of one.
   * @param {TaskEvent[]} events
   */
  #excess(events, divisor = 1) {
    let characters = 0;
    const isOver = (/** @type {TaskEvent} */ event, /** @type {number} */ at) => {
      characters += event.text.length;
      return characters > MOST_CHARACTERS / divisor || events.length - at > MOST_EVENTS / divisor;
    };
    return events.findLastIndex(isOver) + 1;
  }

  /**
   * Draws the window afresh, with what the reader was looking at in the same place.
   * @type {(events: TaskEvent[], hasEarlier: boolean) => void}
   */
  #show(events, hasEarlier) {
    const top = (/** @type {Element} */ element) => element.getBoundingClientRect().top;
    const edge = top(this.#scroller);
    const [cursor, anchor] =
      [...this.#blocks.anchors].find(([, each]) => each.getBoundingClientRect().bottom > edge) ??
      [];
    const before = anchor && top(anchor);

    const blocks = new Blocks();
    for (const event of events) blocks.add(event);
    this.#blocks.element.replaceWith(blocks.element);
    [this.#blocks, this.#events, this.#hasEarlier] = [blocks, events, hasEarlier];
    this.opening.hidden = hasEarlier;

    const same = cursor && blocks.anchors.get(cursor);
    if (same && before !== undefined) this.#scroller.scrollTop += top(same) - before;
  }
}
