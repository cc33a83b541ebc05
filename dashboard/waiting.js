/** Tells of the tasks that wait for the person, in the top bar and the title of every page. */

import { get, taskPath } from './api.js';
import { h, redraw } from './dom.js';
import { duration } from './format.js';
import { coalesce, FOREVER, listen } from './live.js';
import { readServerClock, serverNow } from './server-clock.js';
import { setTitleAlert } from './title.js';

/** @import {Task, TaskDetails, TaskList} from './types.js' */
/** @typedef {{task: Task, deadline: number}} Wait */

/** A hidden tab holds no stream, and is where the title matters most. */
const HIDDEN_POLL_MS = 3000;
const MOST_TASKS = 100;
const EVENTS = ['state', 'asked', 'replied', 'denied'];

/** @type {Wait[]} The most urgent first. */
let waits = [];

export function openMostUrgent() {
  if (waits.length) location.assign(`#/${taskPath(waits[0].task.task_id)}`);
}

export function waitingNotice() {
  const announcement = h('strong', { 'aria-live': 'polite' });
  const subject = h('span', 'subject');
  const timeLeft = h('span');
  const link = h('a', { class: 'waiting', hidden: true }, announcement, subject, timeLeft);

  const draw = () => {
    link.hidden = !waits.length;
    if (!waits.length) return setTitleAlert('');
    const [{ task, deadline }] = waits;
    const count = `${waits.length} waiting`;
    const left = `${duration(deadline - serverNow())} left`;
    link.href = `#/${taskPath(task.task_id)}`;
    redraw(announcement, count, () => count);
    redraw(subject, task.description, () => task.description);
    redraw(timeLeft, left, () => left);
    setTitleAlert(`${count}, ${left}`);
  };
  const load = async () => {
    waits = await fetchWaits();
    draw();
  };
  // The list shows the same refusal.
  const refresh = coalesce(load, 250, () => {});
  listen(FOREVER, ({ name, event }) => {
    if (name === 'ready' || (event && EVENTS.includes(event.kind))) refresh();
  });
  // Browsers slow a hidden tab's repeating timers to one a minute, but not one set after a reply.
  const poll = async () => {
    if (document.hidden) await refresh();
    setTimeout(poll, HIDDEN_POLL_MS);
  };
  poll();
  setInterval(draw, 1000);
  return link;
}

/** @returns {Promise<Wait[]>} */
async function fetchWaits() {
  /** @type {TaskList} */
  const { tasks } = await get('tasks', { state: 'waiting', limit: MOST_TASKS });
  if (!tasks.length) return [];
  /** @type {TaskDetails[]} */
  const details = await Promise.all(tasks.map((task) => get(taskPath(task.task_id))));
  // A hidden tab has no stream whose start would read it, and either clock may have been set.
  await readServerClock();
  const found = details.flatMap(({ task, pending = [] }) => {
    const ends = pending.map((request) => Date.parse(request.expires_at));
    return ends.length ? [{ task, deadline: Math.min(...ends) }] : [];
  });
  return found.sort((one, other) => one.deadline - other.deadline);
}
