/** The tasks that match a filter, fetched a page at a time, and again when they may have changed. */

import { get, Refusal } from './api.js';

/** @import {Filter} from './list-filters.js' */
/** @import {Task} from './types.js' */

const PAGE = 200;

export class TaskPages {
  /** @type {Task[]} Newest first, with no gap. */
  tasks = [];
  /** Whether there may be tasks past the last. */
  hasOlder = true;
  /** @type {WeakSet<Task>} Those fetched since the store last changed. */
  #current = new WeakSet();

  /** @param {Filter} filter */
  constructor(filter) {
    this.filter = filter;
  }

  /** Nothing is fetched again until it is looked at. */
  markStale() {
    this.#current = new WeakSet();
    if (!this.tasks.length) this.hasOlder = true;
  }

  /**
   * Where the first page starts that these rows lack, if any.
   * @type {(first: number, end: number) => number | undefined}
   */
  lacking(first, end) {
    const stale = this.tasks.slice(first, end).findIndex((task) => !this.#current.has(task));
    if (stale >= 0) return Math.floor((first + stale) / PAGE) * PAGE;
    return this.hasOlder && end + PAGE / 2 > this.tasks.length ? this.tasks.length : undefined;
  }

  /**
   * One call at a time, so that pages never arrive out of order.
   * @param {number} start
   * @returns {Promise<void>}
   */
  async fetchFrom(start) {
    const current = this.#current;
    const before = this.tasks[start - 1]?.task_id;
    /** @type {Task[]} */
    let page;
    try {
      page = (await get('tasks', { ...this.filter, before, limit: PAGE })).tasks;
    } catch (error) {
      // `gc` has removed the task that the page was to follow.
      if (!(before && error instanceof Refusal && error.code === 'not_found')) throw error;
      this.tasks = [];
      return this.fetchFrom(0);
    }
    for (const task of page) current.add(task);
    const seam = this.tasks.findIndex((task) => task.task_id === page[PAGE - 1]?.task_id);
    const older = seam < 0 ? [] : this.tasks.slice(seam + 1);
    if (!older.length) this.hasOlder = page.length === PAGE;
    this.tasks = [...this.tasks.slice(0, start), ...page, ...older];
  }
}
