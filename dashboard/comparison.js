/** The attempts of a group side by side, and above them what they found if it is a review. */

import { cancelButton } from './actions.js';
import { get, groupPath, taskPath } from './api.js';
import { ChangesView } from './changes.js';
import { Decision } from './decision.js';
import { fill, h, redraw } from './dom.js';
import { findingsView } from './findings.js';
import { attemptNumber, cost, plural } from './format.js';
import { keepCurrent } from './live.js';
import { checkBadge, diffSize, facts, outcomeBadge, problemBox, took } from './parts.js';
import { answerView } from './turns.js';

/** @import {Group, TaskDetails} from './types.js' */

/** @type {(until: AbortSignal, id: string) => HTMLElement} */
export function comparison(until, id) {
  const heading = h('header', 'heading');
  const columns = h('div', 'attempts');
  const findings = h('div');
  const page = h('section', 'comparison', heading, findings, columns);
  /** @type {Map<string, AttemptColumn>} */
  const attempts = new Map();

  const load = async () => {
    /** @type {Group} */
    const { tasks } = await get(groupPath(id));
    const { description, is_review } = tasks[0].task;
    const ids = tasks.map(({ task_id }) => task_id);
    redraw(heading, ids, () => [
      h('h1', {}, description),
      h('span', 'tag', is_review ? plural(tasks.length, 'reviewer') : `best of ${tasks.length}`),
    ]);
    const ends = tasks.map(({ task }) => task.finished_at);
    if (is_review) redraw(findings, ends, () => findingsView(id));
    for (const each of ids) {
      if (!attempts.has(each)) attempts.set(each, new AttemptColumn(each, refresh));
    }
    redraw(columns, ids, () => ids.map((each) => attempts.get(each)?.element));
    await Promise.all(tasks.map((details) => attempts.get(details.task_id)?.update(details)));
  };
  const refresh = keepCurrent(until, {
    load,
    concerns: ({ task_id }) => attempts.has(task_id),
    onRefusal: (problem) => fill(page, problemBox(problem)),
  });
  return page;
}

class AttemptColumn {
  #summary = h('div', 'summary');
  #answer = h('div', { class: 'answer', tabindex: '0' });
  #cancel = h('div', 'buttons');
  #outcome = h('div');
  #changes;
  #decision;

  /**
   * @param {string} id
   * @param {() => void} onDecided
   */
  constructor(id, onDecided) {
    this.#decision = new Decision(id, this.#outcome, onDecided);
    this.#changes = new ChangesView(this.#decision.choice);
    const controls = [this.#cancel, this.#decision.element, this.#outcome];
    const card = h('div', 'card', this.#summary, this.#answer, controls);
    this.element = h('article', {}, card, this.#changes.element);
  }

  /** @param {TaskDetails} details */
  async update(details) {
    const { task, changes } = details;
    redraw(this.#summary, details, () => drawSummary(details));
    redraw(this.#answer, [task.finished_at], () => !task.is_review && answerView(details));
    redraw(
      this.#cancel,
      [task.finished_at],
      () => !task.finished_at && cancelButton(task, this.#outcome),
    );
    await Promise.all([changes && this.#changes.update(details), this.#decision.update(details)]);
  }
}

/** @param {TaskDetails} details */
function drawSummary(details) {
  const { task, changes, check, error, usage } = details;
  const size = changes && [`${plural(changes.files_changed, 'file')} `, diffSize(changes)];
  const link = h(
    'a',
    { href: `#/${taskPath(task.task_id)}` },
    `${attemptNumber(task)}. ${task.provider}`,
  );
  return [
    h('header', 'row', h('h2', {}, link), h('span', 'muted grow', task.model), outcomeBadge(task)),
    facts([
      ['Check', check && checkBadge(check)],
      ['Changes', size],
      ['Time', took(task)],
      ['Cost', cost(usage)],
      ['Decision', changes?.decision],
    ]),
    error && problemBox(error),
  ];
}
