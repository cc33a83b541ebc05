/** The list of tasks. It fetches and draws only the rows that are scrolled to. */

import { taskPath } from './api.js';
import { h, redraw } from './dom.js';
import { baseName } from './format.js';
import { ListFilters } from './list-filters.js';
import { coalesce, FOREVER, listen } from './live.js';
import { clock, empty, outcomeOf, problemBox, stateDot } from './parts.js';
import { relate } from './relatives.js';
import { TaskPages } from './task-pages.js';

/** @import {Problem} from './api.js' */
/** @import {Relation} from './relatives.js' */
/** @import {Task} from './types.js' */

/** As in list.css. */
const ROW_PIXELS = 58;
const SPARE_ROWS = 8;
/** How often the list looks for what has no event of its own, such as `gc`, while the store changes. */
const RECHECK_MS = 2000;

export class TaskList {
  #filters = new ListFilters(() => this.#fetch());
  #pages = new TaskPages(this.#filters.value);
  /** @type {Task[]} What is drawn, which stays until the pages of a new filter have come. */
  #tasks = [];
  /** @type {Map<string, Relation>} */
  #relations = new Map();
  /** @type {string | undefined} */
  #selected;
  /** @type {Map<string, HTMLElement>} */
  #rows = new Map();
  #enterView;

  #canvas = h('div', 'canvas');
  #note = h('div', { role: 'status' });
  #scroller = h(
    'div',
    {
      class: 'rows',
      role: 'listbox',
      tabindex: '0',
      'aria-label': 'Tasks',
      scroll: () => this.#draw(),
      keydown: (event) => this.#pressInRows(event),
    },
    this.#canvas,
  );
  element = h('aside', 'task-list', this.#filters.element, this.#note, this.#scroller);

  #fetch = coalesce(
    () => this.#fetchWhatLacks(),
    100,
    (problem) => this.#showProblem(problem),
  );

  /** @param {() => void} enterView Moves the focus to the open task. */
  constructor(enterView) {
    this.#enterView = enterView;
    this.#filters.search.addEventListener('keydown', (event) => this.#pressInSearch(event));
    new ResizeObserver(() => this.#draw()).observe(this.#scroller);
    const refresh = async () => {
      this.#pages.markStale();
      await this.#fetch();
    };
    const refreshSoon = coalesce(refresh, RECHECK_MS, reportError);
    listen(FOREVER, ({ name, event }) => {
      if (name === 'ready' || event?.kind === 'state') refresh();
      else refreshSoon();
    });
    this.#fetch();
  }

  /** @param {string | undefined} id */
  select(id) {
    this.#selected = id;
    this.#draw();
  }

  hasFocus() {
    return this.element.checkVisibility() && this.element.contains(document.activeElement);
  }

  focus() {
    if (!this.hasFocus()) this.#scroller.focus();
  }

  focusSearch() {
    this.#filters.search.focus();
    this.#filters.search.select();
  }

  /**
   * Opens the next task, or the one before.
   * @param {number} direction
   */
  step(direction) {
    if (this.#move(direction)) this.#open();
  }

  /** @param {number} direction */
  #move(direction) {
    const at = this.#tasks.findIndex((task) => task.task_id === this.#selected) + direction;
    if (!this.#tasks[at]) return false;
    const { scrollTop, clientHeight } = this.#scroller;
    const lowest = (at + 1) * ROW_PIXELS - clientHeight;
    this.#scroller.scrollTop = Math.max(lowest, Math.min(scrollTop, at * ROW_PIXELS));
    this.select(this.#tasks[at].task_id);
    return true;
  }

  #open() {
    if (this.#selected) location.assign(`#/${taskPath(this.#selected)}`);
  }

  /** @param {KeyboardEvent} event */
  #pressInRows(event) {
    const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    // On a narrow screen an open task takes the list's place, so arrows only choose.
    const fillsScreen = this.element.offsetWidth === this.element.parentElement?.offsetWidth;
    if (direction && fillsScreen) this.#move(direction);
    else if (direction) this.step(direction);
    else if (event.key === 'Enter') {
      this.#open();
      this.#enterView();
    } else return;
    event.preventDefault();
  }

  /** @param {KeyboardEvent} event */
  #pressInSearch(event) {
    const leaves = event.key === 'Escape' && !this.#filters.search.value;
    if (event.isComposing || !(leaves || ['ArrowDown', 'Enter'].includes(event.key))) return;
    event.preventDefault();
    this.#scroller.focus();
    if (leaves) return;
    this.#selected = undefined;
    this.#pressInRows(new KeyboardEvent('keydown', { key: 'ArrowDown' }));
  }

  async #fetchWhatLacks() {
    const filter = this.#filters.value;
    const isNewFilter = JSON.stringify(filter) !== JSON.stringify(this.#pages.filter);
    if (isNewFilter) {
      this.#pages = new TaskPages(filter);
      this.#scroller.scrollTop = 0;
    }
    const start = this.#pages.lacking(...this.#inView());
    if (start === undefined) return;
    await this.#pages.fetchFrom(start);
    const { tasks } = this.#pages;
    this.#filters.notice(tasks);
    redraw(this.#note, tasks.length > 0 || filter, () => !tasks.length && this.#drawNone());
    this.#show(tasks);
    this.#draw();
  }

  /** @param {Problem} problem */
  #showProblem(problem) {
    redraw(this.#note, problem, () => problemBox(problem));
    if (!this.#pages.tasks.length) this.#show([]);
    this.#drawRows();
  }

  #drawNone() {
    if (!this.#filters.isSet) return empty('No tasks yet', 'They appear here as they start.');
    return empty(
      'No matching task',
      'Search looks for every word in prompts, answers, providers, directories and ids.',
      h('button', { click: () => this.#filters.clear() }, 'Clear filters'),
    );
  }

  /**
   * Someone who has scrolled down keeps their place as tasks come and go above it.
   * @param {Task[]} tasks
   */
  #show(tasks) {
    const { scrollTop } = this.#scroller;
    const was = Math.floor(scrollTop / ROW_PIXELS);
    const is = tasks.findIndex((task) => task.task_id === this.#tasks[was]?.task_id);
    this.#tasks = tasks;
    this.#relations = relate(tasks);
    this.#canvas.style.height = `${tasks.length * ROW_PIXELS}px`;
    if (scrollTop && is >= 0 && is !== was) {
      this.#scroller.scrollTop = scrollTop + (is - was) * ROW_PIXELS;
    }
  }

  /** @returns {[number, number]} */
  #inView() {
    const { scrollTop, clientHeight } = this.#scroller;
    // Rows that have gone still hold the scroller open until they are drawn again.
    const top = Math.min(scrollTop, this.#tasks.length * ROW_PIXELS - clientHeight);
    const first = Math.max(0, Math.floor(top / ROW_PIXELS) - SPARE_ROWS);
    return [first, first + Math.ceil(clientHeight / ROW_PIXELS) + 2 * SPARE_ROWS];
  }

  #draw() {
    this.#drawRows();
    if (this.#pages.lacking(...this.#inView()) !== undefined) this.#fetch();
  }

  #drawRows() {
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
      this.#drawRow(row, first + offset);
    });
    for (const row of earlier.values()) row.remove();
    this.#scroller.setAttribute('aria-activedescendant', `task-${this.#selected ?? ''}`);
  }

  /** @type {(row: HTMLElement, at: number) => void} */
  #drawRow(row, at) {
    const task = this.#tasks[at];
    const relation = /** @type {Relation} */ (this.#relations.get(task.task_id));
    const isRelatedTo = (id = '') => this.#relations.get(id)?.family === relation.family;
    row.style.top = `${at * ROW_PIXELS}px`;
    row.ariaPosInSet = String(at + 1);
    row.ariaSetSize = String(this.#pages.hasOlder ? -1 : this.#tasks.length);
    row.ariaSelected = String(task.task_id === this.#selected);
    row.classList.toggle('related', isRelatedTo(this.#selected));
    row.classList.toggle('joined', isRelatedTo(this.#tasks[at + 1]?.task_id));
    const origin = describeOrigin(task, relation);
    redraw(row, [task, origin], () => describe(task, origin));
  }
}

/**
 * What the task carries on, or else where it works.
 * @type {(task: Task, relation: Relation) => string}
 */
function describeOrigin(task, { kind, first }) {
  const project = task.cwd ? baseName(task.cwd) : '';
  if (kind === 'retry') return ['↻ retry', project].filter(Boolean).join(' · ');
  if (kind === 'follow-up') return `↳ ${first === task ? 'follow-up' : first.description}`;
  return project;
}

/** @type {(task: Task, origin: string) => Node[]} */
function describe(task, origin) {
  const attempt = task.group_id ? ` #${task.task_id.slice(task.group_id.length + 1)}` : '';
  const about = [task.provider + attempt, origin].filter(Boolean).join(' · ');
  const { look, label } = outcomeOf(task);
  const state = h('span', { 'data-state': look }, label);
  return [
    stateDot(look),
    h('span', { class: 'title', title: task.description }, task.description),
    clock(task.created_at, 'age'),
    h('span', { class: 'about', title: about }, state, ` · ${about}`),
  ];
}
