/** A task among its relatives: the turns before and after it, its forks and its retries. */

import { file, get, taskPath } from './api.js';
import { h } from './dom.js';
import { Markdown } from './markdown.js';
import { onceLoaded, stateDot } from './parts.js';
import { earlierTurns, laterTurns } from './relatives.js';

/** @import {Relation} from './relatives.js' */
/** @import {Task, TaskDetails} from './types.js' */
/** @typedef {{label: string, task: Task}} Relative */

const SHOWN_PROMPT_CHARACTERS = 20_000;

/**
 * Empty for a task that has none.
 * @type {(relation: Relation) => Relative[]}
 */
export function relativesOf(relation) {
  const { original, retries, followers } = relation;
  const turns = [...earlierTurns(relation), relation.task, ...laterTurns(relation)];
  const forks = followers.filter(({ isFork, original }) => isFork && !original);
  /** @type {(label: string, relations: Relation[]) => Relative[]} */
  const labelled = (label, relations) => relations.map(({ task }) => ({ label, task }));
  return [
    ...(turns.length > 1 ? turns.map((task, at) => ({ label: `Turn ${at + 1}`, task })) : []),
    ...labelled('Retry of', original ? [original] : []),
    ...labelled('Retried as', retries),
    ...labelled('Fork', forks),
  ];
}

/** @type {(relative: Relative, current: Task) => HTMLElement} */
export function relativeLink({ label, task }, current) {
  const { task_id, state, description } = task;
  const attributes = {
    href: `#/${taskPath(task_id)}`,
    title: description,
    'aria-current': task_id === current.task_id && 'page',
  };
  return h('a', attributes, stateDot(state), h('strong', {}, label), h('span', {}, description));
}

/**
 * What a transcript begins with: the earlier turns, folded but for the last, and the task's prompt.
 * @type {(relation: Relation) => HTMLElement}
 */
export function opening(relation) {
  const { task } = relation;
  const earlier = earlierTurns(relation).map((turn, at, all) => {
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
