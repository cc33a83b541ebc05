/** The fields of a new task, and the request that they make. What is not shown is not sent. */

import { fill, h } from './dom.js';
import { Draft } from './draft.js';
import { Field } from './field.js';
import { count } from './format.js';
import { segments } from './parts.js';

/** @import {Access, Projects, ProviderDefaults, Providers, ProviderStatus} from './types.js' */
/** @typedef {ProviderStatus & ProviderDefaults} Agent */

const ACCESS = { '': 'Default', none: 'No tools', read: 'Read', write: 'Write' };
const ACCESS_MEANS = {
  none: 'The agent only answers.',
  read: 'The agent reads and runs commands. Whatever it writes is thrown away.',
  write: 'The agent edits a copy. Your files change only when you apply its work.',
};
const APPROVALS = { '': 'Default', ask: 'Ask me', reject: 'Refuse' };
const APPROVALS_MEAN = {
  ask: 'The agent can put questions to you, and ask to reach a host or use a tool.',
  reject: 'What lies beyond its access is refused without asking you.',
};
const CAPS = /** @type {const} */ (['usd', 'credits', 'tokens']);

/** @type {(name: string, more?: Record<string, string>) => HTMLInputElement} */
const input = (name, more) =>
  h('input', { name, autocomplete: 'off', spellcheck: 'false', ...more });
/** @type {(name: string, step?: string) => HTMLInputElement} */
const number = (name, step = 'any') => input(name, { type: 'number', min: '0', step });
/** @param {string} name */
const checkbox = (name) => h('input', { name, type: 'checkbox' });

export class TaskForm {
  #agents = h('div', 'choices');
  #directories = h('datalist', { id: 'directories' });
  #prompt = h('textarea', { name: 'prompt', rows: '6' });
  /** @type {Providers | undefined} */
  #offered;

  /** By the name that the request, and so a refusal, has for each. */
  fields = {
    prompt: new Field('Prompt', this.#prompt, 'The whole task. The agent sees nothing else.'),
    providers: new Field('Agents', this.#agents, 'Tick several to compare them.'),
    cwd: new Field(
      'Directory',
      input('cwd', { list: this.#directories.id }),
      "The project's folder, starting with `/` or `~/`.",
    ),
    access: new Field('Access', segments('access', ACCESS, '')),
    check: new Field(
      'Check',
      input('check'),
      'A command to run on the finished work, such as `cargo test`.',
    ),
    approvals: new Field('Approvals', segments('approvals', APPROVALS, '')),
    keep: new Field(
      'Keep the conversation',
      checkbox('keep'),
      'A follow-up then goes on with all that the agent has read and done.',
    ),
    attach: new Field('Attach my changes', checkbox('attach')),
    diff: new Field(
      'Changes since',
      input('diff', { value: 'HEAD' }),
      '`HEAD` gives what is not committed. A branch or a range such as `main..HEAD` works too.',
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
      '`packages` for the public registries, `all`, or hosts such as `example.com localhost:5432`.',
    ),
    web: new Field('Allow web search', checkbox('web')),
    add_dir: new Field(
      'More folders to read',
      h('textarea', { name: 'add_dir', rows: '2', spellcheck: 'false' }),
      'One folder or file a line.',
    ),
  };

  element = this.#layOut();
  draft = new Draft('errand-new-task', this.element);

  constructor() {
    this.fields.prompt.isRequired = true;
    this.fields.providers.isRequired = true;
    this.fields.diff.isRequired = true;
    this.element.addEventListener('input', () => this.#adapt());
    this.#restore();
  }

  #layOut() {
    /** @type {(...names: (keyof TaskForm['fields'])[]) => HTMLElement[]} */
    const place = (...names) => names.map((name) => this.fields[name].element);
    return h(
      'form',
      { class: 'card', novalidate: true, submit: (event) => event.preventDefault() },
      place('prompt', 'providers', 'cwd'),
      h('div', 'pair', place('access', 'approvals')),
      place('check', 'keep', 'attach', 'diff'),
      h(
        'details',
        'more-options',
        h('summary', {}, 'More options'),
        h('div', 'fields', place('model', 'effort', 'timeout', ...CAPS)),
        place('network', 'web', 'add_dir'),
      ),
      this.#directories,
    );
  }

  /** @type {(offered: Providers, recent: Projects) => void} */
  offer(offered, { projects }) {
    this.#offered = offered;
    const installed = offered.providers.filter((each) => each.installed).map(({ name }) => name);
    const usual = offered.default_provider ?? installed.find((name) => name !== 'demo') ?? 'demo';
    const choice = (/** @type {string} */ value) => {
      const box = h('input', {
        type: 'checkbox',
        name: 'providers',
        value,
        checked: value === usual,
      });
      return h('label', 'choice', box, value);
    };
    fill(this.#agents, [...installed, ...Object.keys(offered.routes)].map(choice));

    const paths = projects.filter((project) => project.exists).map((project) => project.path);
    fill(
      this.#directories,
      paths.map((path) => new Option(path)),
    );
    const listed = new URLSearchParams(location.search).get('project');
    this.fields.cwd.controls[0].defaultValue = listed ?? paths[0] ?? '';
    this.#restore();
  }

  #restore() {
    this.draft.restore();
    this.#adapt();
    for (const field of Object.values(this.fields)) if (field.value) field.reveal();
  }

  /**
   * Those that the task may go to.
   * @returns {Agent[]}
   */
  #tickedAgents() {
    if (!this.#offered) return [];
    const { providers, routes, defaults } = this.#offered;
    const names = this.fields.providers.values.flatMap((name) => routes[name] ?? name);
    const ticked = providers.filter(({ name }) => names.includes(name));
    return ticked.map((provider) => ({ ...provider, ...defaults[provider.name] }));
  }

  /** Shows the fields that apply, and the defaults that would hold. */
  #adapt() {
    const { fields } = this;
    const agents = this.#tickedAgents();
    const chosenAccess = /** @type {Access | undefined} */ (fields.access.value);
    const access = chosenAccess ?? agreed(agents, (agent) => agent.default_access);
    const hasTools = access !== 'none';
    const approvals = fields.approvals.value ?? agreed(agents, (agent) => agent.approvals);

    fields.check.isShown = access === 'write';
    fields.diff.isShown = Boolean(fields.attach.value);
    fields.cwd.isRequired = hasTools || Boolean(fields.attach.value);
    for (const field of [fields.approvals, fields.network, fields.web, fields.add_dir]) {
      field.isShown = hasTools;
    }

    fields.access.help = explain(access, ACCESS, ACCESS_MEANS, !chosenAccess);
    fields.approvals.help = explain(approvals, APPROVALS, APPROVALS_MEAN, !fields.approvals.value);
    const searchers = agents.filter((agent) => agent.web).map((agent) => agent.name);
    fields.web.help = searchers.length
      ? `Your config allows it for ${searchers.join(', ')} anyway.`
      : '';

    /** @type {(field: Field, read: (agent: Agent) => string | null | undefined) => void} */
    const showDefault = (field, read) => {
      field.fallback = agreed(agents, read) ?? 'default';
    };
    showDefault(fields.model, (agent) => agent.model);
    showDefault(fields.effort, (agent) => agent.effort);
    showDefault(fields.timeout, (agent) => agent.timeout);
    showDefault(fields.network, (agent) => agent.network.join(' ') || 'off');
    for (const unit of CAPS) {
      showDefault(fields[unit], ({ task_cap }) =>
        unit in task_cap ? count(task_cap[unit]) : null,
      );
    }
  }

  /** Marks each field that is missing or malformed, and goes to the first. */
  validate() {
    const { providers, cwd } = this.fields;
    /** @param {Field} field */
    const fault = (field) => {
      if (field.isMissing)
        return field === providers ? 'Tick at least one agent.' : 'Fill this in.';
      if (field === cwd && /^[^/~]/.test(cwd.value ?? '')) return 'Give the whole path.';
      return field.malformation;
    };
    let first;
    for (const field of Object.values(this.fields)) {
      const text = fault(field);
      field.clearProblem();
      if (!text) continue;
      field.showProblem(text);
      first ??= field;
    }
    first?.focus();
    return !first;
  }

  /** The fields of `task_start`. Those that are undefined do not reach the JSON. */
  read() {
    const { fields } = this;
    const providers = fields.providers.values;
    const caps = CAPS.filter((unit) => fields[unit].value);
    const cap = Object.fromEntries(caps.map((unit) => [unit, Number(fields[unit].value)]));
    return {
      ...(providers.length > 1 ? { providers } : { provider: providers[0] }),
      prompt: this.#prompt.value,
      cwd: fields.cwd.value,
      access: fields.access.value,
      check: fields.check.value,
      approvals: fields.approvals.value,
      keep: Boolean(fields.keep.value),
      diff: fields.diff.value,
      model: fields.model.value,
      effort: fields.effort.value,
      timeout: fields.timeout.value,
      cap: caps.length ? cap : undefined,
      network: fields.network.value?.split(/[\s,]+/).filter(Boolean),
      web: Boolean(fields.web.value),
      add_dir: fields.add_dir.value?.split(/\s*\n\s*/),
    };
  }
}

/**
 * The value that all the agents have, if there is one.
 * @template Value
 * @param {Agent[]} agents
 * @param {(agent: Agent) => Value} read
 */
function agreed(agents, read) {
  const values = new Set(agents.map(read));
  return values.size === 1 ? [...values][0] : undefined;
}

/**
 * @param {string | undefined} value
 * @param {Record<string, string>} labels
 * @param {Record<string, string>} meanings
 * @param {boolean} isDefault
 */
function explain(value, labels, meanings, isDefault) {
  if (!value) return 'Each agent has its own default.';
  return (isDefault ? `The default is ${labels[value]}. ` : '') + meanings[value];
}
