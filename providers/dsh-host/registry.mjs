// The sessions, tasks and leases of one load of the plugin, and the quotas that they share.

import { randomUUID } from 'node:crypto';
import { startAgent } from './dsh.mjs';
import { BridgeError } from './errors.mjs';
import { Task } from './task.mjs';
import { originOf } from './threads.mjs';
import { prepareWorkspace } from './workspace.mjs';

/** @import { SessionRequest } from './operations.mjs' */
/**
 * @typedef {object} Session
 * @property {string} sessionId
 * @property {string} cwd
 * @property {string} preset
 * @property {import('./dsh.mjs').DelegatedAgent} agent
 * @property {Task} [lastTask]
 * @property {Promise<void>} [closing]
 */

export class Registry {
  #ctx;
  #config;
  /** @type {Map<string, Session>} */
  #sessions = new Map();
  /** @type {Set<Promise<unknown>>} Sessions on their way, which already count against the quota. */
  #starting = new Set();
  /** @type {Map<string, Task>} */
  #tasks = new Map();
  /** @type {Map<string, Set<string>>} The ids of the sessions made under each held lease. */
  #leases = new Map();
  #shuttingDown = false;

  /**
   * @param {import('./dsh-api.js').Context} ctx
   * @param {import('./config.mjs').Config} config
   */
  constructor(ctx, config) {
    this.#ctx = ctx;
    this.#config = config;
  }

  /** @param {SessionRequest} request */
  async createSession(request) {
    this.#requireWanted(request);
    if (this.#sessions.size + this.#starting.size >= this.#config.maxSessions) {
      throw new BridgeError('CAPACITY', 'maxSessions is reached; close a session');
    }
    const starting = this.#startSession(request);
    this.#starting.add(starting);
    return viewOf(await starting.finally(() => this.#starting.delete(starting)));
  }

  listSessions() {
    return [...this.#sessions.values()].map(viewOf);
  }

  /**
   * Cancels the session's task and waits for it. The task stays until it is forgotten.
   * @param {string} sessionId
   * @returns {Promise<string>} The directory that the session leaves behind.
   */
  async closeSession(sessionId) {
    const session = this.#sessions.get(sessionId);
    if (!session) throw notFound('session');
    session.closing ??= dispose(session).finally(() => this.#sessions.delete(sessionId));
    await session.closing;
    return session.cwd;
  }

  /** @param {import('./task.mjs').Submission} submission */
  submit(submission) {
    this.#requireWanted({});
    const { sessionId, prompt, requestId } = submission;
    const earlier = [...this.#tasks.values()].find((t) => t.submission.requestId === requestId);
    if (earlier) {
      const first = earlier.submission;
      if (first.sessionId === sessionId && first.prompt === prompt) return earlier;
      throw new BridgeError(
        'IDEMPOTENCY_CONFLICT',
        'this requestId named other input; use a new one',
      );
    }
    const session = this.#sessions.get(sessionId);
    if (!session || session.closing) throw notFound('session');
    if (activeTask(session)) {
      throw new BridgeError('SESSION_BUSY', 'the session has a task; wait for it or cancel it');
    }
    const { maxTasks, maxPromptBytes } = this.#config;
    if (this.#tasks.size >= maxTasks) {
      throw new BridgeError('CAPACITY', 'maxTasks is reached; forget a finished task');
    }
    if (Buffer.byteLength(prompt) > maxPromptBytes) {
      throw new BridgeError('PAYLOAD_TOO_LARGE', `the prompt is over ${maxPromptBytes} bytes`);
    }
    const task = new Task(submission, session.agent, this.#config);
    session.lastTask = task;
    this.#tasks.set(task.id, task);
    return task;
  }

  /** @param {string} taskId */
  task(taskId) {
    const task = this.#tasks.get(taskId);
    if (!task) throw notFound('task');
    return task;
  }

  /** @param {string} taskId */
  forget(taskId) {
    if (!this.task(taskId).finished) {
      throw new BridgeError('SESSION_BUSY', 'the task has not ended; wait for it or cancel it');
    }
    this.#tasks.delete(taskId);
  }

  /**
   * @param {AbortSignal} dropped Fires when the lease's holder goes away.
   * @returns {string} The lease's id.
   */
  openLease(dropped) {
    this.#requireWanted({});
    if (this.#leases.size >= this.#config.maxSessions) {
      throw new BridgeError('CAPACITY', 'there are maxSessions leases already; drop one');
    }
    const leaseId = randomUUID();
    /** @type {Set<string>} */
    const sessionIds = new Set();
    this.#leases.set(leaseId, sessionIds);
    dropped.addEventListener('abort', () => {
      this.#leases.delete(leaseId);
      for (const sessionId of sessionIds) this.#release(sessionId);
    });
    return leaseId;
  }

  async shutDown() {
    this.#shuttingDown = true;
    const closing = [...this.#sessions.keys()].map((sessionId) => this.closeSession(sessionId));
    await Promise.allSettled([...closing, ...this.#starting]);
  }

  /** @param {SessionRequest} request */
  async #startSession(request) {
    const { allowedPresets, allowedTools } = this.#config;
    const { preset = allowedPresets[0], tools = allowedTools, model, effort, leaseId } = request;
    requireListed([preset], allowedPresets, 'allowedPresets');
    requireListed(tools, allowedTools, 'allowedTools');

    const sessionId = randomUUID();
    const origin = await originOf(this.#ctx, request);
    const { directory = origin?.cwd } = request;
    if (origin?.cwd && (request.repository || directory !== origin.cwd)) {
      throw new BridgeError('THREAD_FIXED', `a session cannot leave its directory, ${origin.cwd}`);
    }
    const cwd = await prepareWorkspace(this.#config, sessionId, { ...request, directory });
    const permissionMode = request.permissionMode ?? 'read-only';
    const plan = { cwd, preset, tools, model, effort, permissionMode, origin };
    const agent = await startAgent(this.#ctx, plan);
    try {
      this.#requireWanted(request);
    } catch (error) {
      await agent.dispose();
      throw error;
    }
    const session = { sessionId, cwd, preset, agent };
    this.#sessions.set(sessionId, session);
    if (leaseId) this.#leases.get(leaseId)?.add(sessionId);
    return session;
  }

  /**
   * Refuses new work that nobody would be left to release.
   * @param {{leaseId?: string}} request
   */
  #requireWanted({ leaseId }) {
    if (this.#shuttingDown) throw new BridgeError('SHUTTING_DOWN', 'DSH is shutting down');
    if (leaseId && !this.#leases.has(leaseId)) throw notFound('lease');
  }

  /** @param {string} sessionId */
  async #release(sessionId) {
    // The client may have closed the session itself, and is no longer there to hear of a failure.
    await Promise.allSettled([this.closeSession(sessionId)]);
    for (const task of this.#tasks.values()) {
      if (task.submission.sessionId === sessionId) this.#tasks.delete(task.id);
    }
  }
}

/** @param {Session} session */
async function dispose({ lastTask, agent }) {
  lastTask?.stop('cancelled');
  await lastTask?.settled;
  await agent.dispose();
}

/** @param {Session} session */
function activeTask({ lastTask }) {
  return lastTask?.finished ? undefined : lastTask;
}

/** @param {Session} session */
function viewOf(session) {
  const { sessionId, agent, cwd, preset } = session;
  const activeTaskId = activeTask(session)?.id;
  return { sessionId, runtimeSessionId: agent.id, cwd, preset, activeTaskId };
}

/**
 * @param {string[]} names
 * @param {string[]} allowed
 * @param {string} key
 */
function requireListed(names, allowed, key) {
  const name = names.find((candidate) => !allowed.includes(candidate));
  if (name !== undefined) {
    throw new BridgeError('PERMISSION_DENIED', `add "${name}" to ${key} and restart DSH`);
  }
}

/** @param {string} kind */
function notFound(kind) {
  return new BridgeError('NOT_FOUND', `no such ${kind}: it was released, or DSH has restarted`);
}
