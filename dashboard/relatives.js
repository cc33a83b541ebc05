/** How tasks belong together: the turns of a conversation, its forks, and a task's retries. */

/** @import {Task} from './types.js' */

/**
 * A task among those that are known with it.
 * @typedef {object} Relation
 * @property {Task} task
 * @property {string} family The same for all tasks that are related.
 * @property {Task} first The family's oldest task.
 * @property {'follow-up' | 'retry' | undefined} kind
 * @property {Relation} [previous] The turn that it follows.
 * @property {Relation} [next] The turn after it. Among retries, the one that leads to the newest.
 * @property {boolean} isFork It begins another conversation from `previous`.
 * @property {Relation[]} followers
 * @property {Relation} [original] What it is a retry of.
 * @property {Relation[]} retries
 */

/**
 * By task id.
 * @param {Task[]} tasks Newest first.
 */
export function relate(tasks) {
  /** @type {Map<string, Relation>} */
  const relations = new Map();
  /** @type {Map<string, Relation>} The newest, by each task and conversation that it is tied to. */
  const families = new Map();
  for (const task of tasks.toReversed()) {
    const { task_id, follows, retry_of, conversation_id } = task;
    const conversation = conversation_id && `conversation ${conversation_id}`;
    const ties = [retry_of, follows, conversation, task_id].flatMap((tie) => tie ?? []);
    const known = ties.map((tie) => families.get(tie)).find(Boolean);
    // errand 0.1.0 recorded a turn's conversation, but not what it follows.
    const previous = follows ? relations.get(follows) : families.get(conversation ?? '');
    const original = relations.get(retry_of ?? '');
    /** @type {Relation} */
    const relation = {
      task,
      family: known?.family ?? task_id,
      first: known?.first ?? task,
      kind: retry_of ? 'retry' : follows || previous ? 'follow-up' : undefined,
      previous,
      isFork: previous ? forksFrom(previous, task, original) : false,
      followers: [],
      original,
      retries: [],
    };
    previous?.followers.push(relation);
    original?.retries.push(relation);
    relations.set(task_id, relation);
    for (const tie of ties) families.set(tie, relation);
  }
  for (const relation of [...relations.values()].reverse()) leadTo(relation);
  return relations;
}

/**
 * A task that was not kept goes on in its first follower, and in the retries of that.
 * @type {(previous: Relation, task: Task, original?: Relation) => boolean}
 */
function forksFrom(previous, task, original) {
  const { conversation_id } = previous.task;
  if (conversation_id) return task.conversation_id !== conversation_id;
  return original?.previous === previous ? original.isFork : previous.followers.length > 0;
}

/**
 * Makes the earlier turns lead to this one, as far as they lead to no newer one.
 * @param {Relation} turn
 */
function leadTo(turn) {
  for (let at = turn; at.previous && !at.isFork && !at.previous.next; at = at.previous) {
    at.previous.next = at;
  }
}

/**
 * The turns that lead from this one in one direction, the nearest first.
 * @type {(turn: Relation, direction: 'previous' | 'next') => Task[]}
 */
function turnsFrom(turn, direction) {
  const turns = [];
  for (let at = turn[direction]; at; at = at[direction]) turns.push(at.task);
  return turns;
}

/** @param {Relation} turn */
export const earlierTurns = (turn) => turnsFrom(turn, 'previous').reverse();

/** @param {Relation} turn */
export const laterTurns = (turn) => turnsFrom(turn, 'next');
