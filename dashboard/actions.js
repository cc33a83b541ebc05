/** What a person can do to a task. Each shows its result or refusal in `outcome`. */

import { post, Refusal, taskPath } from './api.js';
import { plural } from './format.js';
import { action } from './parts.js';

/** @import {TaskDetails, Task} from './types.js' */

/** @type {(task: Task, outcome: Element) => HTMLElement} */
export const cancelButton = (task, outcome) =>
  action('Cancel', outcome, async () => {
    await post(`${taskPath(task.task_id)}/cancel`);
  });

/** @type {(task: Task, outcome: Element) => HTMLElement} */
export const retryButton = (task, outcome) =>
  action('Retry', outcome, async () => {
    const retried = await post(`${taskPath(task.task_id)}/retry`);
    location.assign(`#/${taskPath(retried.task_id)}`);
  });

/** @type {(details: TaskDetails, outcome: Element) => HTMLElement[]} */
export function decisionButtons({ task, changes }, outcome) {
  if (!changes?.files_changed || changes.in_place || changes.decision) return [];
  const path = taskPath(task.task_id);
  const discard = async () => {
    if (!confirm(`Discard what ${task.provider} changed? It cannot be applied afterwards.`)) return;
    await post(`${path}/discard`);
    return 'Discarded. The answer and the diff stay.';
  };
  const apply = async () => {
    const { files_changed, directory, merged } = await post(`${path}/apply`).catch((refusal) => {
      const isDoubt = refusal instanceof Refusal && refusal.code === 'needs_force';
      if (!isDoubt || !confirm(`So far ${refusal.message}. Apply it all the same?`)) throw refusal;
      return post(`${path}/apply`, { force: true });
    });
    const kept = merged.length ? ` Your own edits to ${merged.join(', ')} were kept.` : '';
    return `Applied ${plural(files_changed, 'file')} to ${directory}.${kept}`;
  };
  return [action('Discard', outcome, discard), action('Apply', outcome, apply, 'primary')];
}
