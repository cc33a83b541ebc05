// DSH's plan mode is only guidance in its own system prompt, which no agent gets. Here it is a limit.

import { textBlock } from './prompt.mjs';

/** @import { Session } from './dsh-api.js' */

/** DSH's tools that change nothing. Its sandbox stays as it is in plan mode, so the rest could write. */
const PLANNING_TOOLS = [
  'ask_user_question',
  'exit_plan_mode',
  'get_goal',
  'glob',
  'grep',
  'job_list',
  'job_output',
  'list_agents',
  'read',
  'read_image',
  'skill',
  'todo_write',
  'web_search',
];

export const PLANNING_NOTE = textBlock(
  '<note>The session is in plan mode, so you can change nothing. Look into the request, then ' +
    "present your plan with DSH's tool exit_plan_mode, or as your answer if you lack it.</note>",
);

/** @param {Session} session */
export function isPlanning({ events }) {
  return events.findLast((event) => event.type === 'plan/mode')?.data.active ?? false;
}

/**
 * Why an agent may not call this tool of DSH's while it plans, if it may not.
 * @param {string} tool
 */
export function refusalInPlanMode(tool) {
  if (PLANNING_TOOLS.includes(tool)) return undefined;
  return `${tool} is not available in plan mode. Present your plan with exit_plan_mode.`;
}
