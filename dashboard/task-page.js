/** One task: its transcript or changes in the middle, what it asks and is told below, its facts beside. */

import { cancelButton, retryButton } from './actions.js';
import { file, get, groupPath, taskPath } from './api.js';
import { changesKey, changesView } from './changes.js';
import { Composer } from './composer.js';
import { Decision } from './decision.js';
import { fill, h, redraw } from './dom.js';
import { findingsView } from './findings.js';
import { attemptNumber } from './format.js';
import { coalesce, listen } from './live.js';
import { clock, copyButton, diffSize, outcomeBadge, problemBox } from './parts.js';
import { Requests } from './requests.js';
import { SidePanel } from './side-panel.js';
import { setPageTitle } from './title.js';
import { Transcript } from './transcript.js';
import { opening, relativeLinks } from './turns.js';

/** @import {Child} from './dom.js' */
/** @import {EventPage, RelatedTasks, Task, TaskDetails, TaskOptions} from './types.js' */

/** @type {(until: AbortSignal, id: string, tab?: string) => HTMLElement} */
export function taskPage(until, id, namedTab) {
  const title = h('div', 'row grow');
  const buttons = h('div', 'buttons');
  const relatives = h('nav', { class: 'relatives', 'aria-label': 'Related tasks' });
  const tabs = h('nav', 'tabs');
  const alerts = h('div', 'alerts');
  const outcome = h('div', 'alerts');
  const body = h('div', 'body');
  const pulse = h('div', 'pulse');
  const decision = new Decision(id, outcome);
  const requests = new Requests();
  const composer = new Composer(id);
  const side = new SidePanel();
  const above = [
    h('header', 'heading', title, buttons),
    relatives,
    h('div', 'toolbar', tabs, decision.element),
    alerts,
    outcome,
  ];
  const below = h(
    'div',
    { class: 'below', hidden: true },
    pulse,
    requests.element,
    composer.element,
  );
  const layout = h('div', 'layout', h('div', 'above', above), body, below, side.element);
  const page = h('div', { class: 'task', 'data-tab': namedTab }, layout);

  /** @type {TaskOptions | undefined} */
  let options;
  let tab = namedTab;
  const load = async () => {
    if (until.aborted) return;
    const path = taskPath(id);
    /** @type {[TaskDetails, RelatedTasks, TaskOptions]} */
    const [details, { tasks: related }, given] = await Promise.all([
      get(path),
      get(`${path}/related`),
      // A task is shown also if what it was asked cannot be read.
      options ?? get(`${path}/options`).catch(() => ({})),
    ]);
    options = given;
    const { task, error, changes, pending = [] } = details;
    if (until.aborted) return;
    // The address may hold just the start of the id.
    if (task.task_id !== id) return location.replace(`#/${taskPath(task.task_id)}`);
    setPageTitle(task.description);
    tab ??= firstTab(task);
    redraw(title, task.state, () => drawTitle(details));
    redraw(buttons, [task.finished_at], () => drawButtons(details, outcome));
    drawRelatives(relatives, task, related);
    redraw(tabs, [changes], () => drawTabs(details, tab));
    redraw(alerts, error, () => error && error.code !== 'cancelled' && problemBox(error));
    below.hidden = false;
    requests.update(task, pending);
    composer.update(task, options, related);
    side.update(details, options);
    if (tab === 'changes') {
      redraw(body, changesKey(details), () => changesView(details, decision.choice));
    } else if (tab === 'findings') {
      redraw(body, [task.finished_at], () => findingsView(id));
    } else {
      const openAt = task.state === 'succeeded' ? 'answer' : 'end';
      redraw(body, id, () => new Transcript(id, opening(task, related), openAt, until).element);
    }
    if (task.finished_at || pending.length) fill(pulse, null);
    else if (!pulse.hasChildNodes()) showPulse(await lastEventTime(id));
    await decision.update(details);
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

/**
 * A reviewer's answer is JSON, which its findings show better.
 * @param {Task} task
 */
const firstTab = (task) =>
  task.is_review && task.state === 'succeeded' ? 'findings' : 'transcript';

/** @param {TaskDetails} details */
function drawTitle(details) {
  const { task } = details;
  const { group_id, description } = task;
  const member = task.is_review ? 'reviewer' : 'attempt';
  const attempt = group_id && h('span', 'tag', `${member} ${attemptNumber(task)}`);
  return [h('h1', { title: description }, description), attempt, outcomeBadge(details)];
}

/** @type {(details: TaskDetails, outcome: Element) => Child[]} */
function drawButtons({ task, output }, outcome) {
  if (!task.finished_at) return [cancelButton(task, outcome)];
  const answer = async () => (await file(task.task_id, 'answer')).text();
  return [retryButton(task, outcome), output && copyButton('Copy answer', answer)];
}

/** @type {(bar: HTMLElement, task: Task, related: Task[]) => void} */
function drawRelatives(bar, task, related) {
  const isNew = !bar.hasChildNodes();
  const states = related.map(({ task_id, state }) => [task_id, state]);
  redraw(bar, states, () => relativeLinks(task, related));
  if (isNew)
    bar.querySelector('[aria-current]')?.scrollIntoView({ inline: 'center', block: 'nearest' });
}

/** @type {(details: TaskDetails, tab?: string) => Child[]} */
function drawTabs({ task, changes }, tab) {
  const page = `#/${taskPath(task.task_id)}`;
  /** @type {(name: string, href: string, ...label: Child[]) => HTMLElement} */
  const link = (name, href, ...label) =>
    h('a', { href, 'data-tab': name, 'aria-current': name === tab && 'page' }, label);
  return [
    task.is_review && link('findings', `${page}/findings`, 'Findings'),
    link('transcript', `${page}/transcript`, 'Transcript'),
    task.access === 'write' &&
      link('changes', `${page}/changes`, 'Changes', changes && diffSize(changes)),
    // Only where the side panel has no room.
    link('details', `${page}/details`, 'Details'),
    task.group_id &&
      link(
        'group',
        `#/${groupPath(task.group_id)}`,
        task.is_review ? 'All reviewers' : 'Compare attempts',
      ),
  ];
}
