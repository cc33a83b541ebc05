/** A task among its relatives: the turns before and after it, its forks and its retries. */

import { file, get, taskPath } from './api.js';
import { h } from './dom.js';
import { Markdown } from './markdown.js';
import { onceLoaded, stateDot } from './parts.js';

/** @import {Child} from './dom.js' */
/** @import {Task, TaskDetails} from './types.js' */

const SHOWN_PROMPT_CHARACTERS = 20_000;

/**
 * The turn with which the task's conversation went on. A fork begins another conversation.
 * @type {(task: Task, related: Task[]) => Task | undefined}
 */
export const laterTurn = (task, related) =>
  related.find(
    (other) =>
      other.follows === task.task_id &&
      (!task.conversation_id || other.conversation_id === task.conversation_id),
  );

/**
 * The turns that lead from the task in one direction, the nearest first.
 * @type {(task: Task, step: (task: Task) => Task | undefined) => Task[]}
 */
function chain(task, step) {
  const turns = [];
  for (let turn = step(task); turn; turn = step(turn)) turns.push(turn);
  return turns;
}

/** @type {(task: Task, related: Task[]) => Task[]} */
const earlierTurns = (task, related) =>
  chain(task, ({ follows }) => related.find(({ task_id }) => task_id === follows)).reverse();

/**
 * Links to the relatives, or nothing for a task that has none.
 * @type {(task: Task, related: Task[]) => Child[]}
 */
export function relativeLinks(task, related) {
  const later = chain(task, (turn) => laterTurn(turn, related));
  const turns = [...earlierTurns(task, related), task, ...later];
  /** @type {(label: string, to: Task) => HTMLElement} */
  const link = (label, { task_id, state, description }) => {
    const href = `#/${taskPath(task_id)}`;
    const attributes = {
      href,
      title: description,
      'aria-current': task_id === task.task_id && 'page',
    };
    return h('a', attributes, stateDot(state), h('strong', {}, label), h('span', {}, description));
  };
  /** @type {(label: string, is: (other: Task) => boolean) => HTMLElement[]} */
  const links = (label, is) => related.filter(is).map((other) => link(label, other));
  return [
    ...(turns.length > 1 ? turns.map((turn, at) => link(`Turn ${at + 1}`, turn)) : []),
    ...links('Retry of', ({ task_id }) => task_id === task.retry_of),
    ...links('Retried as', ({ retry_of }) => retry_of === task.task_id),
    ...links(
      'Fork',
      (other) => other.follows === task.task_id && other !== later[0] && !other.retry_of,
    ),
  ];
}

/**
 * What a transcript begins with: the earlier turns, folded but for the last, and the task's prompt.
 * @type {(task: Task, related: Task[]) => HTMLElement}
 */
export function opening(task, related) {
  const earlier = earlierTurns(task, related).map((turn, at, all) => {
    const summary = h(
      'summary',
      {},
      h('strong', {}, `Turn ${at + 1}`),
      h('span', 'turn-title', turn.description),
    );
    const element = h('details', { class: 'turn', open: at === all.length - 1 }, summary);
    const unfold = () => element.append(prompt(turn.task_id), answer(turn.task_id));
    element.addEventListener('toggle', unfold, { once: true });
    return element;
  });
  const replay =
    task.replayed &&
    h('p', 'muted replay', 'The earlier turns were not kept, so a fresh agent was told them.');
  return h('div', {}, earlier, replay, prompt(task.task_id));
}

/** @param {string} id */
function prompt(id) {
  const cut = (/** @type {string} */ text) =>
    text.length > SHOWN_PROMPT_CHARACTERS ? `${text.slice(0, SHOWN_PROMPT_CHARACTERS)}…` : text;
  return onceLoaded(h('div', 'prompt'), async () => cut(await (await file(id, 'prompt')).text()));
}

/** @param {string} id */
const answer = (id) =>
  onceLoaded(h('div', 'said'), async () => answerView(await get(taskPath(id))));

/** @param {TaskDetails} details */
export const answerView = ({ output, truncated }) =>
  new Markdown().show(truncated ? `${output}…` : output);
