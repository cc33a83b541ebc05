/** The list of tasks. It fetches pages as they are scrolled to, and draws only the rows in view. */

import { get, taskPath } from './api.js';
import { h, redraw } from './dom.js';
import { baseName, words } from './format.js';
import { coalesce, listen } from './live.js';
import { clock, empty, problemBox, stateDot } from './parts.js';

/** @import {Problem} from './api.js' */
/** @import {Task} from './types.js' */

/** As in tasks.css. */
const ROW_PIXELS = 58;
const SPARE_ROWS = 8;
const PAGE = 200;
const STATES = 'queued running waiting cancelling succeeded failed timed_out cancelled orphaned';

export class TaskList {
  /** @type {Task[]} Newest first, with no gap. */
  #tasks = [];
  #hasOlder = false;
  /** The filter that the tasks were fetched with. */
  #fetchedWith = '';
  #isHeadStale = true;
  /** @type {string | undefined} */
  #selected;
  /** @type {Map<string, HTMLElement>} */
  #rows = new Map();

  search = h('input', {
    type: 'search',
    placeholder: 'Search tasks',
    'aria-label': 'Search tasks',
    input: () => this.#refresh(),
  });
  #state = h(
    'select',
    { 'aria-label': 'State', change: () => this.#refresh() },
    new Option('All states', ''),
    STATES.split(' ').map((state) => new Option(words(state), state)),
  );
  #canvas = h('div', 'canvas');
  #note = h('div');
  #scroller = h(
    'div',
    {
      class: 'rows',
      role: 'listbox',
      tabindex: '0',
      'aria-label': 'Tasks',
      scroll: () => this.#draw(),
      keydown: (event) => this.#press(event),
    },
    this.#canvas,
  );
  element = h(
    'aside',
    'task-list',
    h('div', 'filters', this.search, this.#state),
    this.#note,
    this.#scroller,
  );

  /** One fetch at a time, so that pages never arrive out of order. */
  #fetch = coalesce(
    () => this.#fetchWhatLacks(),
    100,
    (/** @type {Problem} */ problem) => redraw(this.#note, problem, () => problemBox(problem)),
  );

  constructor() {
    new ResizeObserver(() => this.#draw()).observe(this.#scroller);
    listen(new AbortController().signal, ({ name, event }) => {
      // Only the first page is fetched again, so later ones go if they may be out of date.
      const mayBeStale = (/** @type {Task} */ task, /** @type {number} */ at) =>
        at >= PAGE && (event ? task.task_id === event.task_id : !task.finished_at);
      if (name !== 'ready' && event?.kind !== 'state') return;
      if (this.#tasks.some(mayBeStale)) this.#fetchedWith = '';
      this.#refresh();
    });
    this.#refresh();
  }

  /** @param {string | undefined} id */
  select(id) {
    this.#selected = id;
    this.#draw();
  }

  /**
   * Opens the next task, or the one before.
   * @param {number} direction
   */
  step(direction) {
    const at = this.#tasks.findIndex((task) => task.task_id === this.#selected) + direction;
    if (!this.#tasks[at]) return;
    const { scrollTop, clientHeight } = this.#scroller;
    const lowest = (at + 1) * ROW_PIXELS - clientHeight;
    this.#scroller.scrollTop = Math.max(lowest, Math.min(scrollTop, at * ROW_PIXELS));
    this.#selected = this.#tasks[at].task_id;
    location.assign(`#/${taskPath(this.#selected)}`);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    this.step(direction);
  }

  #refresh() {
    this.#isHeadStale = true;
    this.#fetch();
  }

  async #fetchWhatLacks() {
    const filter = { search: this.search.value.trim(), state: this.#state.value, limit: PAGE };
    const isHead = this.#isHeadStale;
    if (!isHead && !this.#needsOlder()) return;
    this.#isHeadStale = false;
    const before = isHead ? undefined : this.#tasks.at(-1)?.task_id;
    /** @type {{tasks: Task[]}} */
    const { tasks } = await get('tasks', { ...filter, before });
    if (isHead) this.#takeHead(tasks, JSON.stringify(filter));
    else [this.#tasks, this.#hasOlder] = [this.#tasks.concat(tasks), tasks.length === PAGE];

    const none =
      filter.search || filter.state
        ? empty('No matching task', 'Search looks in descriptions, directories and ids.')
        : empty('No tasks yet', 'They appear here as they start.');
    redraw(this.#note, this.#tasks.length > 0 || filter, () => !this.#tasks.length && none);
    this.#draw();
  }

  /** @type {(head: Task[], filter: string) => void} */
  #takeHead(head, filter) {
    const known = filter === this.#fetchedWith ? this.#tasks : [];
    const seam = known.findIndex((task) => task.task_id === head[PAGE - 1]?.task_id);
    if (seam < 0) [this.#tasks, this.#hasOlder] = [head, head.length === PAGE];
    else this.#tasks = head.concat(known.slice(seam + 1));
    // Someone who has scrolled down keeps their place as new tasks arrive.
    const added = head.findIndex((task) => task.task_id === known[0]?.task_id);
    this.#canvas.style.height = `${this.#tasks.length * ROW_PIXELS}px`;
    if (filter !== this.#fetchedWith) this.#scroller.scrollTop = 0;
    else if (this.#scroller.scrollTop && added > 0) this.#scroller.scrollTop += added * ROW_PIXELS;
    this.#fetchedWith = filter;
  }

  #inView() {
    const { scrollTop, clientHeight } = this.#scroller;
    const first = Math.max(0, Math.floor(scrollTop / ROW_PIXELS) - SPARE_ROWS);
    return [first, first + Math.ceil(clientHeight / ROW_PIXELS) + 2 * SPARE_ROWS];
  }

  #needsOlder() {
    return this.#hasOlder && this.#inView()[1] + PAGE / 2 > this.#tasks.length;
  }

  #draw() {
    this.#canvas.style.height = `${this.#tasks.length * ROW_PIXELS}px`;
    const [first, end] = this.#inView();
    const earlier = this.#rows;
    this.#rows = new Map();
    this.#tasks.slice(first, end).forEach((task, offset) => {
      const id = task.task_id;
      const attributes = {
        id: `task-${id}`,
        href: `#/${taskPath(id)}`,
        role: 'option',
        tabindex: '-1',
      };
      const row = earlier.get(id) ?? this.#canvas.appendChild(h('a', attributes));
      earlier.delete(id);
      this.#rows.set(id, row);
      row.style.top = `${(first + offset) * ROW_PIXELS}px`;
      row.ariaPosInSet = String(first + offset + 1);
      row.ariaSetSize = String(this.#hasOlder ? -1 : this.#tasks.length);
      row.ariaSelected = String(id === this.#selected);
      redraw(row, task, () => describe(task));
    });
    for (const row of earlier.values()) row.remove();
    this.#scroller.setAttribute('aria-activedescendant', `task-${this.#selected ?? ''}`);
    if (this.#needsOlder()) this.#fetch();
  }
}

/** @param {Task} task */
function describe(task) {
  const attempt = task.group_id ? ` #${task.task_id.slice(task.group_id.length + 1)}` : '';
  const about = [task.provider + attempt, task.cwd && baseName(task.cwd)];
  return [
    stateDot(task.state),
    h('span', 'title', task.description),
    clock(task.created_at, 'age'),
    h(
      'span',
      'about',
      h('span', { 'data-state': task.state }, words(task.state)),
      ` · ${about.filter(Boolean).join(' · ')}`,
    ),
  ];
}
