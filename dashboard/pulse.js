/** When a running task last did something. */

import { get, taskPath } from './api.js';
import { fill, h } from './dom.js';
import { listen } from './live.js';
import { clock } from './parts.js';

/** @import {EventPage, TaskDetails} from './types.js' */

export class Pulse {
  element = h('div', 'pulse');

  /**
   * @param {string} id
   * @param {AbortSignal} until
   */
  constructor(id, until) {
    listen(until, ({ event }) => {
      if (event?.task_id === id && this.element.hasChildNodes()) this.#show(event.at);
    });
  }

  /** @param {TaskDetails} details */
  async update({ task, pending = [] }) {
    if (task.finished_at || pending.length) fill(this.element, null);
    else if (!this.element.hasChildNodes()) this.#show(await lastEventTime(task.task_id));
  }

  /** @param {string} at */
  #show(at) {
    fill(this.element, [h('span', 'dot'), 'Last activity ', clock(at, 'duration'), ' ago']);
  }
}

/** @param {string} id */
async function lastEventTime(id) {
  /** @type {EventPage} */
  const { events } = await get(`${taskPath(id)}/events`, { before: Number.MAX_SAFE_INTEGER });
  return events[events.length - 1].at;
}
