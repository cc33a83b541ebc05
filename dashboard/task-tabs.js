/** The tabs of a task's page. One that has been opened stays as it is left, behind the others. */

import { groupPath, taskPath } from './api.js';
import { ChangesView } from './changes.js';
import { h, redraw } from './dom.js';
import { findingsView } from './findings.js';
import { diffSize, outcomeOf } from './parts.js';
import { Transcript } from './transcript.js';
import { opening } from './turns.js';

/** @import {Child} from './dom.js' */
/** @import {FileChoice} from './file-choice.js' */
/** @import {Relation} from './relatives.js' */
/** @import {Task, TaskDetails} from './types.js' */

/** @typedef {{details: TaskDetails, relation: Relation}} Loaded */
/** @typedef {{element: HTMLElement, update: (details: TaskDetails) => unknown}} Pane */

/** The address is `#/tasks/ID/TAB`. */
const namedTab = () => location.hash.split('/').at(3);

/**
 * A reviewer's answer is JSON, which its findings show better.
 * @param {Task} task
 */
const firstTab = (task) =>
  task.is_review && task.state === 'succeeded' ? 'findings' : 'transcript';

export class TaskTabs {
  links = h('nav', 'tabs');
  body = h('div', 'body');
  /** @type {Map<string, Pane>} */
  #panes = new Map();
  /** @type {Loaded | undefined} */
  #loaded;
  /** @type {string | undefined} */
  #firstTab;
  #id;
  #choice;
  #until;

  /**
   * @param {string} id
   * @param {FileChoice} choice
   * @param {AbortSignal} until
   */
  constructor(id, choice, until) {
    this.#id = id;
    this.#choice = choice;
    this.#until = until;
    addEventListener('hashchange', () => this.#show(), { signal: until });
  }

  /** @type {(details: TaskDetails, relation: Relation) => Promise<void>} */
  async update(details, relation) {
    this.#loaded = { details, relation };
    this.#firstTab ??= firstTab(details.task);
    redraw(this.links, [details.changes], () => drawLinks(details));
    await this.#show();
  }

  async #show() {
    if (!this.#loaded) return;
    const tab = namedTab() ?? this.#firstTab;
    this.body.dataset.tab = tab;
    for (const link of this.links.querySelectorAll('a')) {
      link.ariaCurrent = link.dataset.tab === tab ? 'page' : null;
    }
    const shown = this.#open(tab === 'changes' || tab === 'findings' ? tab : '', this.#loaded);
    const panes = [...this.#panes.values()];
    for (const pane of panes) pane.element.inert = pane !== shown;
    const { details } = this.#loaded;
    await Promise.all(panes.map((pane) => pane.update(details)));
  }

  /** @type {(name: string, loaded: Loaded) => Pane} */
  #open(name, loaded) {
    const known = this.#panes.get(name);
    if (known) return known;
    const pane = this.#make(name, loaded);
    this.#panes.set(name, pane);
    this.body.append(pane.element);
    return pane;
  }

  /** @type {(name: string, loaded: Loaded) => Pane} */
  #make(name, { details, relation }) {
    if (name === 'changes') return new ChangesView(this.#choice);
    if (name === 'findings') return findingsPane(this.#id);
    const openAt = details.state === 'succeeded' ? 'answer' : 'end';
    const transcript = new Transcript(this.#id, opening(relation), openAt, this.#until);
    return {
      element: transcript.element,
      update: ({ task }) => task.finished_at && transcript.endWith(outcomeOf(task).label),
    };
  }
}

/** @type {(id: string) => Pane} */
function findingsPane(id) {
  const element = h('div', 'pane');
  return {
    element,
    update: ({ task }) => redraw(element, [task.finished_at], () => findingsView(id)),
  };
}

/** @type {(details: TaskDetails) => Child[]} */
function drawLinks({ task, changes }) {
  const page = `#/${taskPath(task.task_id)}`;
  /** @type {(name: string, ...label: Child[]) => HTMLElement} */
  const link = (name, ...label) => h('a', { href: `${page}/${name}`, 'data-tab': name }, label);
  const group = task.is_review ? 'All reviewers' : 'Compare attempts';
  return [
    task.is_review && link('findings', 'Findings'),
    link('transcript', 'Transcript'),
    task.access === 'write' && link('changes', 'Changes', changes && diffSize(changes)),
    // Only where the side panel has no room.
    link('details', 'Details'),
    task.group_id && h('a', { href: `#/${groupPath(task.group_id)}` }, group),
  ];
}
