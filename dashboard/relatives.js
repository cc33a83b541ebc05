/** Which of the listed tasks belong together: the turns of a conversation, and a task's retries. */

/** @import {Task} from './types.js' */

/**
 * @typedef {object} Relation
 * @property {string} family The same for all tasks that are related.
 * @property {'follow-up' | 'retry' | undefined} kind
 * @property {Task} first The family's oldest task that is listed.
 */

/**
 * By task id.
 * @param {Task[]} tasks Newest first.
 */
export function relate(tasks) {
  /** @type {Map<string, Relation>} */
  const relations = new Map();
  /** @type {Map<string, Relation>} By each task and conversation that belongs to it, listed or not. */
  const families = new Map();
  for (const task of tasks.toReversed()) {
    const { task_id, follows, retry_of, conversation_id } = task;
    const conversation = conversation_id && `conversation ${conversation_id}`;
    const ties = [retry_of, follows, conversation, task_id].flatMap((tie) => tie ?? []);
    const known = ties.map((tie) => families.get(tie)).find(Boolean);
    const isLaterTurn = follows || (conversation && families.has(conversation));
    /** @type {Relation} */
    const relation = {
      family: known?.family ?? task_id,
      kind: retry_of ? 'retry' : isLaterTurn ? 'follow-up' : undefined,
      first: known?.first ?? task,
    };
    relations.set(task_id, relation);
    for (const tie of ties) families.set(tie, relation);
  }
  return relations;
}
