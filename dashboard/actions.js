/** Stopping a task and starting it again. Each shows its refusal in `outcome`. */

import { post, taskPath } from './api.js';
import { action } from './parts.js';

/** @import {Task} from './types.js' */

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
