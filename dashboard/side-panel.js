/** A task's facts: its agent and what that may reach, its run, its cost and its texts. */

import { file } from './api.js';
import { h, redraw } from './dom.js';
import * as format from './format.js';
import { action, checkBadge, facts, took } from './parts.js';

/** @import {Child} from './dom.js' */
/** @import {Denial, TaskDetails, TaskOptions} from './types.js' */

/** @type {(title: string, ...content: (Child | Child[])[]) => HTMLElement} */
const group = (title, ...content) => h('section', {}, h('h2', {}, title), ...content);
const code = (/** @type {string | null | undefined} */ text) => text && h('code', {}, text);
const path = (/** @type {string} */ text) =>
  h(
    'p',
    {},
    text.split(/(?=\/)/).flatMap((part) => [part, h('wbr')]),
  );

export class SidePanel {
  #facts = h('div');
  #downloads = h('div');
  #outcome = h('div');
  element = h('aside', { class: 'side', 'aria-label': 'Details' }, this.#facts, this.#downloads);

  /** @type {(details: TaskDetails, options: TaskOptions) => void} */
  update(details, options) {
    const { task, changes } = details;
    redraw(this.#facts, details, () => [
      agentFacts(details, options),
      runFacts(details),
      costFacts(details),
      ...refusals(details.denied),
    ]);
    const files = ['prompt', task.finished_at && 'answer', changes && 'diff', 'log'];
    redraw(this.#downloads, files, () => {
      const button = (/** @type {string} */ name) =>
        action(name, this.#outcome, () => download(task.task_id, name));
      return group(
        'Download',
        h(
          'div',
          'buttons',
          files.map((name) => name && button(name)),
        ),
        this.#outcome,
      );
    });
  }
}

/** @type {(details: TaskDetails, options: TaskOptions) => HTMLElement} */
function agentFacts({ task, attempts = [], not_attached = [], sandbox }, options) {
  const network = task.network?.join(', ') || 'none';
  const readable = options.add_dir ?? [];
  /** @type {[string, Child][]} */
  const passedOver = attempts.map(({ provider, error }) => [
    'Passed over',
    `${provider}: ${error.message}`,
  ]);
  return group(
    'Agent',
    facts([
      ['Provider', task.provider],
      ['Role', options.role],
      ['Model', task.model],
      ['Effort', options.effort],
      ['Access', task.access],
      ['Sandbox', sandbox === 'external' && 'external: errand did not confine this task'],
      ['Network', task.access !== 'none' && network],
      ['Web search', options.web && 'on'],
      ['Approvals', options.approvals],
      ['Directory', task.cwd && path(task.cwd)],
      ['Also reads', readable.length > 0 && readable.map(path)],
      ['Not attached', not_attached.length > 0 && not_attached.map(path)],
      ...passedOver,
    ]),
  );
}

/** @param {TaskDetails} details */
function runFacts({ task, changes, check }) {
  return group(
    'Run',
    facts([
      ['Task', code(task.task_id)],
      ['Conversation', code(task.conversation_id)],
      ['Started by', task.parent],
      ['Created', format.moment(task.created_at)],
      [task.finished_at ? 'Took' : 'Running for', took(task)],
      ['Process', code(task.pid?.toString())],
      ['Check', check && checkBadge(check)],
      ['Changes', changes && (changes.decision ?? format.plural(changes.files_changed, 'file'))],
    ]),
  );
}

/** @param {TaskDetails} details */
function costFacts({ task, usage }) {
  const known = (/** @type {number | null} */ value = null) =>
    value !== null && format.count(value);
  return group(
    'Cost',
    h('p', 'figure', format.cost({ ...usage, incomplete: false })),
    usage.incomplete &&
      h('p', 'muted note', task.finished_at ? 'At least; not all was reported.' : 'So far.'),
    usage.usd_is_estimate && h('p', 'muted note', 'List price, paid by a subscription.'),
    facts([
      ['Input', known(usage.input_tokens)],
      ['Cached', known(usage.cached_tokens)],
      ['Output', known(usage.output_tokens)],
      ['Credits', known(usage.credits)],
    ]),
  );
}

/** @param {Denial[]} denied */
function refusals(denied) {
  const hosts = denied.filter(({ tool }) => tool === 'network');
  const calls = denied.filter(({ tool }) => tool !== 'network');
  const host = (/** @type {Denial} */ { detail }) => h('p', 'denial', code(detail));
  const call = (/** @type {Denial} */ { tool, detail }) =>
    h('p', 'denial', h('strong', {}, tool), ' ', code(detail));
  return [
    hosts.length > 0 && group('Refused hosts', hosts.map(host)),
    calls.length > 0 && group('Denied', calls.map(call)),
  ];
}

/**
 * A plain link could not carry the key.
 * @type {(id: string, name: string) => Promise<void>}
 */
async function download(id, name) {
  const href = URL.createObjectURL(await (await file(id, name)).blob());
  h('a', { href, download: name === 'diff' ? `${id}.diff` : `${id}-${name}.txt` }).click();
  URL.revokeObjectURL(href);
}
