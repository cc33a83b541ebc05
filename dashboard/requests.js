/** What a waiting agent asks of the person. */

import { post, taskPath } from './api.js';
import { h } from './dom.js';
import { action } from './parts.js';

/** @import {Pending, Task} from './types.js' */

/** @type {(task: Task, request: Pending, outcome: Element) => HTMLElement} */
export function requestBox(task, { request_id, kind, tool, detail, options }, outcome) {
  const path = taskPath(task.task_id);
  /** @type {(to: string, body?: object) => Promise<undefined>} */
  const send = async (to, body) => {
    await post(`${path}/${to}`, body);
  };
  const decide = (/** @type {string} */ verdict) => () => send(`requests/${request_id}/${verdict}`);
  const answer = (/** @type {string} */ message) => send('send', { message, request_id });
  const own = h('input', { 'aria-label': 'Your answer', placeholder: 'Your answer' });
  const isQuestion = kind === 'question';
  const controls = isQuestion
    ? [
        ...options.map((option) => action(option, outcome, () => answer(option))),
        own,
        action('Answer', outcome, () => answer(own.value), 'primary'),
        action('Skip', outcome, decide('deny')),
      ]
    : [
        action('Deny', outcome, decide('deny')),
        action('Approve', outcome, decide('approve'), 'primary'),
      ];
  return h(
    'div',
    { class: 'notice request', role: 'alert' },
    h('strong', {}, isQuestion ? `${task.provider} asks` : `${task.provider} asks to use ${tool}`),
    h('pre', {}, detail),
    h('div', 'buttons', controls),
  );
}
