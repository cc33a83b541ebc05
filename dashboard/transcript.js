/**
 * A task's transcript. Only a window of it is in the page, which slides as the reader scrolls and
 * follows the end while they are there.
 */

import { get, taskPath } from './api.js';
import { Blocks, isWithinText, MARKDOWN_CHARACTERS } from './blocks.js';
import { fill, h } from './dom.js';
import { coalesce, listen } from './live.js';
import { problemBox } from './parts.js';
import { Pinning } from './pinning.js';

/** @import {EventPage, Event as TaskEvent} from './types.js' */

/** @typedef {Omit<EventPage, 'cursor'>} Page */
/** @typedef {'start' | 'answer' | 'end'} Landmark */

/** Three of the API's pages, so that dropping a third makes room for one. */
const MOST_EVENTS = 1500;
const MOST_CHARACTERS = 200_000;
/** How near an edge of the window the reader is when the next page is fetched. */
const MARGIN_PIXELS = 600;
/** @type {Page} */
const NO_EVENTS = { events: [], has_more: false };

/** @param {TaskEvent[]} events */
const characters = (events) => events.reduce((sum, event) => sum + event.text.length, 0);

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
  /** @type {Landmark | undefined} */
  #jump;
  #pinning;
  #outcome = new Text();
  #blocks = new Blocks(false, this.#outcome);
  #lines = h('div', 'lines', this.#blocks.element);
  #scroller = h('div', {
    class: 'scroller',
    tabindex: '0',
    role: 'region',
    'aria-label': 'Transcript',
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
   * @param {Landmark} openAt
   * @param {AbortSignal} until
   */
  constructor(id, opening, openAt, until) {
    this.path = `${taskPath(id)}/events`;
    this.opening = opening;
    this.until = until;
    this.#lines.prepend(opening);
    this.#scroller.append(this.#lines);
    this.#pinning = new Pinning(this.#scroller, this.#lines, () => this.#isCurrent, until);
    this.#scroller.addEventListener('scroll', () => this.#onScroll());
    listen(until, ({ name, event }) => {
      if (name !== 'ready' && event?.task_id !== id) return;
      if (!event || (this.#arrived?.push(event) ?? 0) > MOST_EVENTS / 3) this.#arrived = undefined;
      // After the rest of this chunk of the stream.
      queueMicrotask(this.#fetch);
      this.#hasLater = true;
    });
    this.#jumpTo(openAt);
  }

  /** @param {string} outcome How the task ended, in the heading's words. */
  endWith(outcome) {
    if (this.#outcome.data !== outcome) this.#outcome.data = outcome;
  }

  /** @param {Landmark} landmark */
  #jumpTo(landmark) {
    this.#jump = landmark;
    this.#fetch();
  }

  #wantsLater = () => this.#hasLater && this.#pinning.below < MARGIN_PIXELS;
  #wantsEarlier = () => this.#hasEarlier && this.#scroller.scrollTop < MARGIN_PIXELS;

  #onScroll() {
    this.#toStart.hidden = !this.#hasEarlier;
    this.#toEnd.hidden = this.#pinning.isFollowing || this.#pinning.below < MARGIN_PIXELS / 4;
    if (this.#wantsLater() || this.#wantsEarlier()) this.#fetch();
  }

  async #fetchWhatLacks() {
    if (this.until.aborted) return;
    if (this.#jump) await this.#fetchAround(this.#jump);
    else if (this.#wantsLater()) await this.#fetchLater();
    else if (this.#wantsEarlier()) await this.#fetchEarlier();
    this.#onScroll();
  }

  /** @param {Landmark} landmark */
  async #fetchAround(landmark) {
    this.#hasLater = false;
    this.#arrived = undefined;
    /** @type {Page} */
    const later =
      landmark === 'end'
        ? NO_EVENTS
        : await get(this.path, { from_answer: String(landmark === 'answer') });
    const border = later.events[0]?.cursor ?? Number.MAX_SAFE_INTEGER;
    const earlier = landmark === 'start' ? NO_EVENTS : await this.#pageBefore(border);
    if (this.#jump === landmark) this.#jump = undefined;
    this.#hasLater ||= later.has_more;
    this.#isCurrent = !later.has_more;
    this.#show(earlier.events.concat(later.events), earlier.has_more);

    this.#scroller.scrollTop = 0;
    const answer = later.events.find(({ kind }) => kind === 'text');
    if (landmark === 'start') this.#pinning.pinTo(undefined);
    else this.#pinning.pinTo(answer ? () => this.#blocks.anchors.get(answer.cursor) : 'end');
  }

  async #fetchLater() {
    this.#hasLater = false;
    const page = await this.#pageAfter(this.#events.at(-1)?.cursor ?? 0);
    this.#pinning.noticeReader();
    this.#hasLater ||= page.has_more;
    const events = this.#events.concat(page.events);
    const surplus = this.#surplus(events, (near) => near[0]);
    if (surplus) {
      // A text is kept whole where it can be.
      const border = events.findLastIndex((event, at) => at <= surplus && !isWithinText(event));
      this.#show(events.slice(border > 0 ? border : surplus), true);
    } else {
      this.#events = events;
      this.#blocks.add(page.events);
    }
    this.#isCurrent = !page.has_more;
    // Paging through a flood would fall ever further behind.
    if (this.#pinning.isFollowing && page.has_more) this.#jump = 'end';
    this.#pinning.restore();
  }

  /** @type {(cursor: number) => Promise<Page>} */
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

  /**
   * It begins in the midst of a text only if that is too long to be shown as Markdown.
   * @type {(cursor: number) => Promise<Page>}
   */
  async #pageBefore(cursor) {
    /** @type {TaskEvent[]} */
    let events = [];
    do {
      /** @type {EventPage} */
      const page = await get(this.path, { before: events[0]?.cursor ?? cursor });
      events = page.events.concat(events);
      if (!page.has_more) return { events, has_more: false };
      const border = events.findIndex((event) => !isWithinText(event));
      if (border >= 0) return { events: events.slice(border), has_more: true };
    } while (characters(events) < MARKDOWN_CHARACTERS);
    return { events, has_more: true };
  }

  async #fetchEarlier() {
    const page = await this.#pageBefore(this.#events[0].cursor);
    this.#pinning.noticeReader();
    const events = page.events.concat(this.#events);
    const surplus = this.#surplus(events.toReversed(), (near) => near.at(-1));
    if (surplus) [this.#hasLater, this.#isCurrent, this.#arrived] = [true, false, undefined];
    this.#show(events.slice(0, events.length - surplus), page.has_more);
    this.#pinning.restore();
  }

  /**
   * How many events to drop from the start of these: a third, once they outgrow a window. What is
   * near the view stays, or a window of folded tool output would slide back and forth for ever.
   * @param {TaskEvent[]} events
   * @param {(near: number[]) => number | undefined} firstToKeep
   */
  #surplus(events, firstToKeep) {
    if (events.length <= MOST_EVENTS && characters(events) <= MOST_CHARACTERS) return 0;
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
    // The first may be in a text that is about to get its start, and so another shape.
    const cursor = this.#cursorsWithin(0).at(-1) ?? 0;
    const place = () => this.#blocks.anchors.get(cursor)?.getBoundingClientRect().top;
    const before = place();

    const blocks = new Blocks(hasEarlier, this.#outcome);
    blocks.add(events);
    this.#blocks.element.replaceWith(blocks.element);
    [this.#blocks, this.#events, this.#hasEarlier] = [blocks, events, hasEarlier];
    this.opening.hidden = hasEarlier;

    const after = place();
    if (before !== undefined && after !== undefined) this.#scroller.scrollTop += after - before;
  }
}
