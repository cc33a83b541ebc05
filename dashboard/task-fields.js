/** The fields of the form for a task or a review, and the request that they make. */

import { h } from './dom.js';
import { Field } from './field.js';
import { segments } from './parts.js';

/** @typedef {ReturnType<typeof makeFields>} Fields */

export const ACCESS = { '': 'Default', none: 'No tools', read: 'Read', write: 'Write' };
export const APPROVALS = { '': 'Default', ask: 'Ask me', reject: 'Refuse' };
export const CAPS = /** @type {const} */ (['usd', 'credits', 'tokens']);

/** @type {(name: string, more?: Record<string, string>) => HTMLElement} */
const input = (name, more) =>
  h('input', { name, autocomplete: 'off', spellcheck: 'false', ...more });
/** @type {(name: string, step?: string) => HTMLElement} */
const number = (name, step = 'any') => input(name, { type: 'number', min: '0', step });
/** @param {string} name */
const checkbox = (name) => h('input', { name, type: 'checkbox' });
/** @param {string} name */
const lines = (name) => h('textarea', { name, rows: '2', spellcheck: 'false' });

/** By the name that the request, and so a refusal, has for each. */
export const makeFields = () => ({
  kind: new Field('Kind', segments('kind', { task: 'Task', review: 'Review' }, 'task')),
  prompt: new Field(
    'Prompt',
    h('textarea', { name: 'prompt', rows: '5' }),
    'The whole task. The agent knows nothing of your other tasks.',
  ),
  focus: new Field(
    'Focus',
    h('textarea', { name: 'focus', rows: '2' }),
    'What the reviewers should look for, if anything in particular.',
  ),
  role: new Field('Role', h('select', { name: 'role' }, new Option('None', ''))),
  providers: new Field('Agents', h('div', 'choices')),
  cwd: new Field(
    'Directory',
    input('cwd', { list: 'directories' }),
    "The project's folder, starting with `/` or `~/`.",
  ),
  base: new Field(
    'Base',
    input('base'),
    'What has changed since your branch left it is reviewed, committed or not. ' +
      'Without one, the default branch is taken.',
  ),
  staged: new Field('Only what is staged', checkbox('staged')),
  paths: new Field('Only these paths', lines('paths'), 'One file or folder a line.'),
  access: new Field('Access', segments('access', ACCESS, '')),
  approvals: new Field('Approvals', segments('approvals', APPROVALS, '')),
  check: new Field(
    'Check',
    input('check'),
    'A command that the work must pass, such as `cargo test`.',
  ),
  check_retries: new Field(
    'Retries',
    number('check_retries', '1'),
    'How often a failed check goes back to the agent.',
  ),
  keep: new Field(
    'Keep the conversation',
    checkbox('keep'),
    'A follow-up then goes on with all that the agent has read and done.',
  ),
  attach: new Field('Attach my changes', checkbox('attach')),
  diff: new Field(
    'Changes since',
    input('diff', { value: 'HEAD' }),
    '`HEAD` gives what is not committed, and `main` the whole of your branch too.',
  ),
  model: new Field('Model', input('model')),
  effort: new Field('Effort', input('effort'), 'Such as `low` or `high`.'),
  timeout: new Field('Timeout', input('timeout'), 'Such as `90s` or `2h`.'),
  usd: new Field('Cap in dollars', number('usd')),
  credits: new Field('Cap in credits', number('credits')),
  tokens: new Field('Cap in tokens', number('tokens', '1')),
  network: new Field(
    'Network for commands',
    input('network'),
    '`packages` for the public registries, `all`, or hosts such as `example.com localhost:5432`. ' +
      'Commands have none unless you or your config grant it.',
  ),
  web: new Field('Allow web search', checkbox('web')),
  add_dir: new Field('More folders to read', lines('add_dir'), 'One folder or file a line.'),
});

/** @param {Fields} fields */
export function layOut(fields) {
  /** @param {(keyof Fields)[]} names */
  const place = (...names) => names.map((name) => fields[name].element);
  return [
    ...place('kind', 'prompt', 'focus', 'role', 'providers', 'cwd', 'base', 'staged', 'paths'),
    h('div', 'pair', place('access', 'approvals')),
    h('div', 'pair', place('check', 'check_retries')),
    ...place('keep', 'attach', 'diff'),
    h(
      'details',
      'more-options',
      h('summary', {}, 'More options'),
      h('div', 'fields', place('model', 'effort', 'timeout', ...CAPS)),
      place('network', 'web', 'add_dir'),
    ),
  ];
}

/**
 * The body that starts the task or the review. A field that is empty or hidden is undefined, and so
 * does not reach the JSON.
 * @param {Fields} fields
 */
export function readRequest(fields) {
  /** @param {Field} field */
  const linesOf = (field) => field.value?.split(/\s*\n\s*/);
  const providers = fields.providers.values;
  const caps = CAPS.filter((unit) => fields[unit].value);
  const cap = Object.fromEntries(caps.map((unit) => [unit, Number(fields[unit].value)]));
  const common = {
    role: fields.role.value,
    cwd: fields.cwd.value,
    model: fields.model.value,
    effort: fields.effort.value,
    timeout: fields.timeout.value,
    cap: caps.length ? cap : undefined,
    network: fields.network.value?.split(/[\s,]+/).filter(Boolean),
    add_dir: linesOf(fields.add_dir),
  };
  if (fields.kind.value === 'review') {
    return {
      ...common,
      providers,
      focus: fields.focus.value,
      base: fields.base.value,
      staged: Boolean(fields.staged.value),
      paths: linesOf(fields.paths),
    };
  }
  return {
    ...common,
    ...(providers.length > 1 ? { providers } : { provider: providers[0] }),
    prompt: fields.prompt.controls[0].value,
    access: fields.access.value,
    approvals: fields.approvals.value,
    check: fields.check.value,
    check_retries: fields.check_retries.value && Number(fields.check_retries.value),
    keep: Boolean(fields.keep.value),
    diff: fields.diff.value,
    web: Boolean(fields.web.value),
  };
}
