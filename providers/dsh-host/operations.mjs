// The protocol's operations: the params that each takes and the result that it gives.

import { pathRule, presetRule, toolsRule } from './config.mjs';
import { describeModels } from './dsh.mjs';
import { integer, label, oneOf, optional, parseFields, text, uuid } from './schema.mjs';
import { listThreads, markThread, readThread } from './threads.mjs';
import { CONFINED_TOOLS } from './tool-policy.mjs';

/** @import { Fields, Rule } from './schema.mjs' */
/** @import { Call, Operations } from './server.mjs' */
/** @typedef {Fields<typeof SESSION_REQUEST>} SessionRequest */

export const EXTRAS = [
  'model',
  'effort',
  'directory',
  'tools',
  'streaming',
  'usage',
  'lease',
  'threads',
];

const SESSION_REQUEST = {
  preset: optional(presetRule),
  repository: optional(pathRule),
  ref: optional(label(200)),
  model: optional(label(200)),
  effort: optional(label(200)),
  directory: optional(pathRule),
  tools: optional(toolsRule),
  permissionMode: optional(oneOf('read-only', 'workspace-write')),
  leaseId: optional(uuid),
  thread: optional(label(200)),
  fork: optional(oneOf(true, false)),
  mark: optional(integer(0, Number.MAX_SAFE_INTEGER)),
};
const THREAD_QUERY = { thread: label(200) };
const TASK_QUERY = { taskId: uuid, usage: optional(oneOf(true, false)) };
const EVENTS_QUERY = {
  taskId: uuid,
  cursor: optional(integer(0, Number.MAX_SAFE_INTEGER)),
  waitMs: optional(integer(0, 30_000)),
};

/**
 * @param {import('./dsh-api.js').Context} ctx
 * @param {import('./config.mjs').Config} config
 * @param {import('./dsh.mjs').Host} host
 * @param {import('./registry.mjs').Registry} registry
 * @returns {Operations}
 */
export function operationsFor(ctx, config, host, registry) {
  const { maxSessions, maxTasks, maxPromptBytes, maxOutputBytes, taskTimeoutMs } = config;
  return {
    connection_info: operation({}, async () => ({
      protocol: 1,
      bridgeVersion: 'errand-1',
      ...host,
      supportedDesktops: [],
      runtime: 'existing-desktop',
      instanceLifetime: 'until-plugin-unload',
      allowedTools: config.allowedTools,
      allowedPresets: config.allowedPresets,
      workspaceRoot: config.workspaceRoot,
      sandbox: false,
      extras: EXTRAS,
      confinedTools: CONFINED_TOOLS,
      limits: { maxSessions, maxTasks, maxPromptBytes, maxOutputBytes, taskTimeoutMs },
      ...(await describeModels(ctx)),
    })),

    create_session: operation(SESSION_REQUEST, (request) => registry.createSession(request)),

    list_sessions: operation({}, () => registry.listSessions()),

    submit_task: operation({ sessionId: uuid, prompt: text, requestId: uuid }, (submission) =>
      registry.submit(submission).view(),
    ),

    get_task: operation(TASK_QUERY, ({ taskId, usage }) => registry.task(taskId).view(usage)),

    get_result: operation(TASK_QUERY, ({ taskId, usage }) => {
      const task = registry.task(taskId);
      return {
        ...task.view(usage),
        output: task.output,
        complete: task.finished,
        contentTrust: 'untrusted-subagent-output',
      };
    }),

    cancel_task: operation({ taskId: uuid }, ({ taskId }) => {
      const task = registry.task(taskId);
      task.stop('cancelled');
      return task.view();
    }),

    close_session: operation({ sessionId: uuid }, async ({ sessionId }) => ({
      closed: true,
      workspacePreserved: await registry.closeSession(sessionId),
    })),

    forget_task: operation({ taskId: uuid }, ({ taskId }) => {
      registry.forget(taskId);
      return { forgotten: true, idempotencyKeyReleased: true };
    }),

    read_events: operation(EVENTS_QUERY, async ({ taskId, cursor = 0, waitMs = 0 }, { ended }) => {
      const task = registry.task(taskId);
      await task.events.waitPast(cursor, waitMs, ended);
      return { ...task.events.since(cursor), task: task.view(true) };
    }),

    list_threads: operation({ directory: pathRule }, ({ directory }) =>
      listThreads(ctx, directory),
    ),

    read_thread: operation(THREAD_QUERY, ({ thread }) => readThread(ctx, thread)),

    mark_thread: operation(THREAD_QUERY, ({ thread }) => markThread(ctx, thread)),

    hold_lease: operation({}, (_params, { ended, hold }) => {
      const leaseId = registry.openLease(ended);
      hold();
      return { leaseId };
    }),
  };
}

/**
 * @template {Record<string, Rule<unknown>>} Rules
 * @param {Rules} rules
 * @param {(params: Fields<Rules>, call: Call) => unknown} run
 * @returns {Operations[string]}
 */
function operation(rules, run) {
  return (params, call) => run(parseFields(params, rules, 'INVALID_INPUT', 'params'), call);
}
