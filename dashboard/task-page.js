/** One task: its transcript or changes in the middle, and its facts on the right. */

import { cancelButton, decisionButtons, retryButton } from './actions.js';
import { file, get, groupPath, taskPath } from './api.js';
import { changesView } from './changes.js';
import { fill, h, redraw } from './dom.js';
import * as format from './format.js';
import { coalesce, listen } from './live.js';
import { action, badge, checkBadge, clock, diffSize, facts, problemBox, took } from './parts.js';
import { requestBox } from './requests.js';
import { setPageTitle } from './title.js';
import { Transcript } from './transcript.js';

/** @import {Child} from './dom.js' */
/** @import {TaskDetails, EventPage} from './types.js' */

const SHOWN_PROMPT_CHARACTERS = 20_000;

/** @type {(until: AbortSignal, id: string, tab?: string) => HTMLElement} */
export function taskPage(until, id, tab) {
  const heading = h('header', 'heading');
  const tabs = h('nav', 'tabs');
  /** What needs the person's attention, above everything else. */
  const alerts = h('div', 'alerts');
  const requests = h('div', 'alerts');
  const outcome = h('div', 'alerts');
  const body = h('div', 'body');
  const pulse = h('div', 'pulse');
  const side = h('aside', { class: 'side', 'aria-label': 'Details' });
  const page = h(
    'div',
    'task',
    h('section', {}, heading, tabs, alerts, requests, outcome, body, pulse),
    side,
  );

  const load = async () => {
    if (until.aborted) return;
    /** @type {TaskDetails} */
    const details = await get(taskPath(id));
    const { task, error, changes, pending = [] } = details;
    if (until.aborted) return;
    // The address may hold just the start of the id.
    if (task.task_id !== id) return location.replace(`#/${taskPath(task.task_id)}`);
    setPageTitle(task.description);
    redraw(heading, [task.state, changes], () => drawHeading(details, outcome));
    redraw(tabs, [changes], () => drawTabs(details, tab));
    redraw(alerts, error, () => error && error.code !== 'cancelled' && problemBox(error));
    redraw(requests, pending, () => pending.map((request) => requestBox(task, request, outcome)));
    redraw(side, details, () => drawSide(details, outcome));
    if (tab === 'changes') redraw(body, [task.finished_at], () => changesView(details));
    else redraw(body, id, () => new Transcript(id, prompt(id), until).element);
    if (task.finished_at) fill(pulse, null);
    else if (!pulse.hasChildNodes()) showPulse(await lastEventTime(id));
  };
  const showPulse = (/** @type {string} */ at) =>
    fill(pulse, [h('span', 'dot'), 'Last activity ', clock(at, 'duration'), ' ago']);
  const refresh = coalesce(load, 250, (problem) => fill(outcome, problemBox(problem)));
  listen(until, ({ event }) => {
    if (event?.task_id === id && pulse.hasChildNodes()) showPulse(event.at);
    // Spend and decisions have no event, and may come together with another task's.
    refresh();
  });
  refresh();
  return page;
}

/** @param {string} id */
async function lastEventTime(id) {
  /** @type {EventPage} */
  const { events } = await get(`${taskPath(id)}/events`, { before: Number.MAX_SAFE_INTEGER });
  return events[events.length - 1].at;
}

/** @param {string} id */
function prompt(id) {
  const element = h('div', 'prompt');
  const cut = (/** @type {string} */ text) =>
    text.length > SHOWN_PROMPT_CHARACTERS ? `${text.slice(0, SHOWN_PROMPT_CHARACTERS)}…` : text;
  file(id, 'prompt')
    .then(async (response) => cut(await response.text()), problemBox)
    .then((shown) => fill(element, shown));
  return element;
}

/** @type {(details: TaskDetails, outcome: Element) => Child[]} */
function drawHeading(details, outcome) {
  const { task } = details;
  const buttons = task.finished_at
    ? [retryButton(task, outcome), ...decisionButtons(details, outcome)]
    : [cancelButton(task, outcome)];
  const title = h('h1', { title: task.description }, task.description);
  return [title, badge(task.state), h('div', 'buttons', buttons)];
}

/** @type {(details: TaskDetails, tab?: string) => Child[]} */
function drawTabs({ task, changes }, tab) {
  const page = `#/${taskPath(task.task_id)}`;
  /** @type {(href: string, isCurrent: boolean, ...label: Child[]) => HTMLElement} */
  const link = (href, isCurrent, ...label) =>
    h('a', { href, 'aria-current': isCurrent && 'page' }, label);
  return [
    link(page, tab !== 'changes', 'Transcript'),
    task.access === 'write' &&
      link(`${page}/changes`, tab === 'changes', 'Changes', changes && diffSize(changes)),
    task.group_id && link(`#/${groupPath(task.group_id)}`, false, 'Compare attempts'),
  ];
}

/** @type {(details: TaskDetails, outcome: Element) => Child[]} */
function drawSide({ task, usage, denied, attempts, changes, check }, outcome) {
  /** @type {(title: string, ...content: (Child | Child[])[]) => HTMLElement} */
  const group = (title, ...content) => h('section', {}, h('h2', {}, title), ...content);
  const code = (/** @type {string | null} */ text) => text && h('code', {}, text);
  const known = (/** @type {number | null} */ value = null) =>
    value !== null && format.count(value);
  const files = ['prompt', task.finished_at && 'answer', changes && 'diff', 'log'];
  return [
    group(
      'Agent',
      facts([
        ['Provider', task.provider],
        ['Model', task.model],
        ['Access', task.access],
        ['Directory', task.cwd?.split(/(?=\/)/).flatMap((part) => [part, h('wbr')])],
        ...(attempts ?? []).map(
          ({ provider, error }) =>
            /** @type {[string, Child]} */ (['Passed over', `${provider}: ${error.message}`]),
        ),
      ]),
    ),
    group(
      'Run',
      facts([
        ['Task', code(task.task_id)],
        ['Started by', task.parent],
        ['Created', format.moment(task.created_at)],
        [task.finished_at ? 'Took' : 'Running for', took(task)],
        ['Process', code(task.pid ? String(task.pid) : null)],
        ['Check', check && checkBadge(check)],
        ['Changes', changes && (changes.decision ?? format.plural(changes.files_changed, 'file'))],
      ]),
    ),
    group(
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
    ),
    denied.length > 0 &&
      group(
        'Denied',
        denied.map(({ tool, detail }) =>
          h('p', 'denial', h('strong', {}, tool), ' ', code(detail)),
        ),
      ),
    group(
      'Download',
      h(
        'div',
        'buttons',
        files.map((name) => name && action(name, outcome, () => download(task.task_id, name))),
      ),
    ),
  ];
}

/**
 * A plain link could not carry the key.
 * @type {(id: string, name: string) => Promise<undefined>}
 */
async function download(id, name) {
  const href = URL.createObjectURL(await (await file(id, name)).blob());
  h('a', { href, download: name === 'diff' ? `${id}.diff` : `${id}-${name}.txt` }).click();
  URL.revokeObjectURL(href);
}
