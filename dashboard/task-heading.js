/** The top of a task's page: its title, its own buttons and the links to its relatives. */

import { cancelButton, retryButton } from './actions.js';
import { file } from './api.js';
import { h, redraw } from './dom.js';
import { attemptNumber } from './format.js';
import { copyButton, outcomeBadge } from './parts.js';
import { relativeLink, relativesOf } from './turns.js';

/** @import {Child} from './dom.js' */
/** @import {Relation} from './relatives.js' */
/** @import {Task, TaskDetails} from './types.js' */

export class TaskHeading {
  #title = h('div', 'row grow');
  #buttons = h('div', 'buttons');
  #relatives = h('nav', { class: 'relatives', 'aria-label': 'Related tasks' });
  element = h('div', {}, h('header', 'heading', this.#title, this.#buttons), this.#relatives);
  #outcome;

  /** @param {Element} outcome Where refusals are shown. */
  constructor(outcome) {
    this.#outcome = outcome;
  }

  /** @type {(details: TaskDetails, relation: Relation) => void} */
  update(details, relation) {
    const { task } = details;
    redraw(this.#title, [task.state, task.check_state], () => drawTitle(task));
    redraw(this.#buttons, [task.finished_at], () => drawButtons(details, this.#outcome));
    this.#drawRelatives(relation);
  }

  /** @param {Relation} relation */
  #drawRelatives(relation) {
    const bar = this.#relatives;
    const isNew = !bar.hasChildNodes();
    const relatives = relativesOf(relation);
    const shown = relatives.map(({ label, task }) => [label, task.task_id, task.state]);
    redraw(bar, shown, () => relatives.map((each) => relativeLink(each, relation.task)));
    if (!isNew) return;
    bar.querySelector('[aria-current]')?.scrollIntoView({ inline: 'center', block: 'nearest' });
  }
}

/** @param {Task} task */
function drawTitle(task) {
  const { group_id, description } = task;
  const member = task.is_review ? 'reviewer' : 'attempt';
  const attempt = group_id && h('span', 'tag', `${member} ${attemptNumber(task)}`);
  return [h('h1', { title: description }, description), attempt, outcomeBadge(task)];
}

/** @type {(details: TaskDetails, outcome: Element) => Child[]} */
function drawButtons({ task, output }, outcome) {
  if (!task.finished_at) return [cancelButton(task, outcome)];
  const answer = async () => (await file(task.task_id, 'answer')).text();
  return [retryButton(task, outcome), output && copyButton('Copy answer', answer)];
}
