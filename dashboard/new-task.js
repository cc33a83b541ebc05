/** The page that starts a task or a review, or shows what starting it would run. */

import { get, groupPath, post, Refusal, taskPath } from './api.js';
import { fill, h } from './dom.js';
import { translate } from './form-refusal.js';
import { words } from './format.js';
import { action, facts, problemBox } from './parts.js';
import { readRequest } from './task-fields.js';
import { TaskForm } from './task-form.js';
import { setPageTitle } from './title.js';

/** @import {DryRun, ListedNote, Plans} from './types.js' */

/** @param {AbortSignal} until */
export function newTask(until) {
  const form = new TaskForm();
  const outcome = h('div');
  const plans = h('div', { class: 'plans', tabindex: '-1' });

  /** @type {(label: string, work: () => Promise<void>, look?: string) => HTMLElement} */
  const button = (label, work, look) => {
    const submit = async () => {
      fill(plans, null);
      if (form.validate()) await work().catch((error) => placeRefusal(error, form));
      return undefined;
    };
    return action(label, outcome, submit, look);
  };
  const start = async () => {
    const started = await post(form.isReview ? 'reviews' : 'tasks', readRequest(form.fields));
    form.draft.discard();
    const { task_id, group_id } = started.tasks?.[0] ?? started;
    if (!until.aborted) location.assign(`#/${group_id ? groupPath(group_id) : taskPath(task_id)}`);
  };
  const dryRun = async () => {
    /** @type {Plans} */
    const planned = await post(
      form.isReview ? 'dry-run/review' : 'dry-run',
      readRequest(form.fields),
    );
    const skipped = planned.passed_over.map(({ error }) => problemBox(error));
    fill(plans, [...skipped, ...planned.plans.map(planView)]);
    plans.focus({ preventScroll: true });
    plans.scrollIntoView({ block: 'start' });
  };
  const startButton = button('Start', start, 'primary');
  const buttons = h('div', 'buttons', startButton, button('Dry run', dryRun));
  form.element.append(h('footer', {}, outcome, buttons));
  const heading = h('h1', {}, 'New task');
  const page = h('div', 'page form-page', h('div', 'column narrow', heading, form.element, plans));
  const startByKey = (/** @type {KeyboardEvent} */ event) => {
    // A click on the page's background leaves the focus on an element around it.
    const focused = /** @type {Node} */ (event.target);
    const isOurs = page.contains(focused) || focused.contains(page);
    if (isOurs && event.key === 'Enter' && (event.ctrlKey || event.metaKey)) startButton.click();
  };
  addEventListener('keydown', startByKey, { signal: until });
  // A plan is of the form as it was.
  form.element.addEventListener('input', () => fill(plans, null));

  Promise.all([get('providers'), get('projects')]).then(
    ([providers, projects]) => form.offer(providers, projects),
    (problem) => fill(outcome, problemBox(problem)),
  );
  setPageTitle('New task');
  queueMicrotask(() => form.fields[form.isReview ? 'focus' : 'prompt'].content.focus());
  return page;
}

/**
 * Shows a refusal at its field. One that has none is thrown again, to be shown by the buttons.
 * @type {(error: unknown, form: TaskForm) => void}
 */
function placeRefusal(error, form) {
  if (!(error instanceof Refusal)) throw error;
  const { problem, field } = translate(error, form.fields);
  if (!field) throw new Refusal(problem);
  field.showProblem(`${problem.message} ${problem.hint}`);
  field.focus();
}

/** @param {DryRun} plan */
function planView(plan) {
  const lines = (/** @type {string[]} */ texts) => texts.map((text) => h('div', {}, text));
  return h(
    'section',
    'card',
    h('h2', {}, `${plan.provider} would run`),
    facts([
      ['Command', h('code', {}, plan.command.join(' '))],
      ['Model', plan.model],
      ['Directory', plan.cwd],
      ['Access', plan.access],
      ['Workspace', plan.workspace_holds],
      ['Check', plan.check],
      ['Role', plan.role],
      ['Diff', plan.diff],
      ['Not attached', plan.not_attached && lines(plan.not_attached)],
      ['Instructions', plan.instructions.length > 0 && lines(plan.instructions.map(describeNote))],
      ['Enforced by', lines(plan.enforced_by)],
      ['Not the full sandbox', plan.shortfall && lines(describeShortfall(plan.shortfall))],
      ['Cap', lines(plan.cap_enforced_by)],
      ['Deadline', plan.timeout],
      ['Environment', h('code', {}, plan.env_kept.join(' '))],
    ]),
  );
}

/** @param {import('./types.js').Shortfall} shortfall */
const describeShortfall = ({ cause, missing, remedy, commands }) =>
  [cause, ...missing, remedy, ...commands].filter(Boolean);

/** @param {ListedNote} note */
const describeNote = ({ path, delivery, detail }) =>
  `${path} (${[words(delivery), detail].filter(Boolean).join(': ')})`;
