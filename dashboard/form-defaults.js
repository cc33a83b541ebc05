/** Shows the form's fields that apply, and in them the defaults that would hold. */

import { ACCESS, APPROVALS, CAPS } from './task-fields.js';

/** @import {Field} from './field.js' */
/** @import {Fields} from './task-fields.js' */
/** @import {ProviderDefaults, Providers, ProviderStatus} from './types.js' */
/** @typedef {ProviderStatus & ProviderDefaults} Agent */

const ACCESS_MEANS = {
  none: 'The agent only answers.',
  read: 'The agent reads and runs commands. Whatever it writes is thrown away.',
  write: 'The agent edits a copy. Your files change only when you apply its work.',
};
const APPROVALS_MEAN = {
  ask: 'The agent can put questions to you, and ask to reach a host or use a tool.',
  reject: 'What lies beyond its access is refused without asking you.',
};

/** @type {(fields: Fields, offered: Providers) => void} */
export function adapt(fields, offered) {
  const agents = tickedAgents(fields, offered);
  const isReview = fields.kind.value === 'review';
  show([fields.focus, fields.base, fields.staged, fields.paths], isReview);
  show([fields.prompt, fields.access, fields.keep, fields.attach], !isReview);

  const usualAccess = agreed(agents, (agent) => agent.default_access);
  const access = isReview ? 'read' : (fields.access.value ?? usualAccess);
  const hasTools = access !== 'none';
  show([fields.role], offered.roles.length > 0);
  show([fields.check], access === 'write');
  show([fields.check_retries], Boolean(fields.check.value));
  show([fields.diff], Boolean(fields.attach.value));
  show([fields.network, fields.add_dir], hasTools);
  show([fields.approvals, fields.web], hasTools && !isReview);
  fields.cwd.isRequired = hasTools || Boolean(fields.attach.value);

  const approvals = fields.approvals.value ?? agreed(agents, (agent) => agent.approvals);
  fields.access.help = explain(fields.access, access, ACCESS, ACCESS_MEANS);
  fields.approvals.help = explain(fields.approvals, approvals, APPROVALS, APPROVALS_MEAN);
  fields.providers.help = `Tick several to ${isReview ? 'merge their findings' : 'compare them'}.`;
  fields.role.help =
    offered.roles.find(({ name }) => name === fields.role.value)?.description ?? '';
  showWebSearch(fields.web, agents);
  showDefaults(fields, agents);
}

/**
 * A request cannot turn off what the config turns on.
 * @type {(field: Field, agents: Agent[]) => void}
 */
function showWebSearch(field, agents) {
  const [box] = field.controls;
  const isLocked = agreed(agents, (agent) => agent.web) === true;
  if (isLocked || box.disabled) box.checked = isLocked;
  box.disabled = isLocked;
  const searchers = agents.filter((agent) => agent.web).map((agent) => agent.name);
  field.help = searchers.length ? `Your config keeps it on for ${searchers.join(', ')}.` : '';
}

/** @type {(fields: Field[], isShown: boolean) => void} */
function show(fields, isShown) {
  for (const field of fields) field.isShown = isShown;
}

/**
 * Grey text is always a value that could be typed there.
 * @type {(fields: Fields, agents: Agent[]) => void}
 */
function showDefaults(fields, agents) {
  /** @param {(agent: Agent) => string | null | undefined} read */
  const usual = (read) => agreed(agents, read) ?? '';
  fields.role.fallback =
    usual((agent) => (agent.role ? `Default: ${agent.role}` : 'None')) || 'Default';
  fields.base.fallback = fields.staged.value ? 'HEAD' : '';
  fields.check_retries.fallback = usual((agent) => String(agent.check_retries));
  fields.model.fallback = usual((agent) => agent.model);
  fields.effort.fallback = usual((agent) => agent.effort);
  fields.timeout.fallback = usual((agent) => agent.timeout);
  fields.network.fallback = usual((agent) => agent.network.join(' '));
  for (const unit of CAPS) {
    fields[unit].fallback = usual(({ task_cap }) => task_cap[unit]?.toString());
  }
}

/**
 * Those that the task may go to. A role's settings rank above a provider's own.
 * @type {(fields: Fields, offered: Providers) => Agent[]}
 */
function tickedAgents(fields, { providers, routes, defaults, roles }) {
  const names = fields.providers.values.flatMap((name) => routes[name] ?? name);
  const ticked = providers.filter(({ name }) => names.includes(name));
  return ticked.map((provider) => {
    const own = defaults[provider.name];
    const role = roles.find(({ name }) => name === (fields.role.value ?? own.role));
    const fittingRole = (role?.provider ?? provider.name) === provider.name ? role : undefined;
    return {
      ...provider,
      ...own,
      default_access: role?.access ?? provider.default_access,
      model: fittingRole?.model ?? provider.model,
      effort: fittingRole?.effort ?? own.effort,
    };
  });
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
 * @param {Field} field
 * @param {string | undefined} value The one that holds.
 * @param {Record<string, string>} labels
 * @param {Record<string, string>} meanings
 */
function explain(field, value, labels, meanings) {
  if (!value) return 'Each agent has its own default.';
  return (field.value ? '' : `The default is ${labels[value]}. `) + meanings[value];
}
