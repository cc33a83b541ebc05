/** The form for a new task, with its dry run. */

import { get, groupPath, post, taskPath } from './api.js';
import { fill, h } from './dom.js';
import { action, facts, problemBox, segments } from './parts.js';

/** @import {Problem} from './api.js' */
/** @import {DryRun, Plans, Providers, Task} from './types.js' */

const ACCESS = { '': "Provider's default", none: 'No tools', read: 'Read', write: 'Write' };

export function newTask() {
  const outcome = h('div');
  const plans = h('div', 'plans');
  const providers = h('div', 'choices');
  const directories = h('datalist', { id: 'directories' });
  /** @type {(label: string, name: string, placeholder: string, list?: string) => HTMLElement} */
  const field = (label, name, placeholder, list) =>
    h('label', 'field', label, h('input', { name, placeholder, list, autocomplete: 'off' }));
  const check = field('Check, run in each worktree', 'check', 'cargo test');
  check.hidden = true;

  const start = async () => {
    const started = await post('tasks', read(form));
    const [first] = started.tasks ?? [];
    location.assign(`#/${first ? groupPath(first.group_id) : taskPath(started.task_id)}`);
    return undefined;
  };
  const dryRun = async () => {
    fill(plans, null);
    /** @type {Plans} */
    const planned = await post('dry-run', read(form));
    const skipped = planned.passed_over.map(({ error }) => problemBox(error));
    fill(plans, [...skipped, ...planned.plans.map(planView)]);
    plans.scrollIntoView({ block: 'nearest' });
    return undefined;
  };
  const startButton = action('Start', outcome, start, 'primary');
  const prompt = h('textarea', {
    name: 'prompt',
    rows: '6',
    placeholder: 'The whole task. The agent sees nothing else.',
  });
  const form = h(
    'form',
    {
      class: 'card',
      submit: (event) => event.preventDefault(),
      keydown: (event) =>
        event.key === 'Enter' && (event.ctrlKey || event.metaKey) && startButton.click(),
    },
    h('label', 'field', 'Prompt', prompt),
    h(
      'fieldset',
      {},
      h('legend', {}, 'Agents ', h('span', 'muted', 'Choose several to compare them')),
      providers,
    ),
    field('Directory', 'cwd', '~/src/project', directories.id),
    h(
      'fieldset',
      {},
      h('legend', {}, 'Access'),
      segments('access', ACCESS, '', (access) => {
        check.hidden = access !== 'write';
      }),
    ),
    check,
    h(
      'div',
      'fields',
      field('Model', 'model', 'default'),
      field('Effort', 'effort', 'default'),
      field('Timeout', 'timeout', '30m'),
      field('Cap', 'cap', 'usd=5'),
      field('Attach diff against', 'diff', 'HEAD'),
    ),
    directories,
    h('div', 'buttons', startButton, action('Dry run', outcome, dryRun)),
  );

  offerChoices(providers, directories).catch((problem) => fill(outcome, problemBox(problem)));
  queueMicrotask(() => prompt.focus());
  return h('div', 'page', h('div', 'column narrow', h('h1', {}, 'New task'), form, outcome, plans));
}

/** @type {(choices: Element, directories: Element) => Promise<void>} */
async function offerChoices(choices, directories) {
  /** @type {[Providers, {tasks: Task[]}]} */
  const [{ providers, routes, default_provider }, { tasks }] = await Promise.all([
    get('providers'),
    get('tasks', { limit: 200 }),
  ]);
  const installed = providers.filter((provider) => provider.installed).map(({ name }) => name);
  const chosen = default_provider ?? installed.find((name) => name !== 'demo') ?? installed[0];
  const choice = (/** @type {string} */ value) =>
    h(
      'label',
      'choice',
      h('input', { type: 'checkbox', name: 'providers', value, checked: value === chosen }),
      value,
    );
  fill(choices, [...installed, ...Object.keys(routes)].map(choice));
  const recent = new Set(tasks.flatMap((task) => task.cwd ?? []));
  fill(
    directories,
    [...recent].map((path) => new Option(path)),
  );
}

/**
 * The fields of `task_start`, leaving out the empty ones.
 * @param {HTMLFormElement} form
 */
function read(form) {
  const data = new FormData(form);
  const providers = data.getAll('providers');
  data.delete('providers');
  if (data.get('access') !== 'write') data.delete('check');
  const given = [...data]
    .map(([name, value]) => [name, String(value).trim()])
    .filter(([, value]) => value);
  const who = providers.length > 1 ? { providers } : { provider: providers[0] };
  const { cap, ...fields } = Object.fromEntries(given);
  return { ...fields, cap: cap && parseCap(cap), prompt: data.get('prompt'), ...who };
}

/**
 * Written as for `--cap`. The server refuses a unit or an amount that is wrong.
 * @param {string} text
 */
function parseCap(text) {
  const entries = text.split(',').map((entry) => entry.split('='));
  return Object.fromEntries(entries.map(([unit = '', amount]) => [unit.trim(), Number(amount)]));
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
      ['Enforced by', lines(plan.enforced_by)],
      ['Cap', lines(plan.cap_enforced_by)],
      ['Deadline', plan.timeout],
      ['Environment', h('code', {}, plan.env_kept.join(' '))],
    ]),
  );
}
