// One prompt's life: running, perhaps cancelling, and terminal only once the agent is idle.

import { randomUUID } from 'node:crypto';
import { messageOf } from './errors.mjs';
import { cutToBytes, EventLog } from './event-log.mjs';

/** @import { Outcome } from './turn.mjs' */
/** @typedef {{sessionId: string, prompt: string, requestId: string}} Submission */
/** @typedef {'cancelled' | 'timed_out'} StopReason */

export class Task {
  id = randomUUID();
  events = new EventLog();
  output = '';
  #agent;
  #createdAt = new Date().toISOString();
  /** @type {StopReason | undefined} */
  #stopReason;
  /** @type {{state: string, finishedAt: string} | undefined} */
  #end;
  /** @type {Outcome['error']} */
  #error;
  #truncated = false;
  #usage = {
    inputTokens: 0,
    outputTokens: 0,
    cacheReadTokens: 0,
    cacheWriteTokens: 0,
    unreportedRequests: 0,
  };

  /**
   * Starts the task.
   * @param {Submission} submission
   * @param {import('./dsh.mjs').DelegatedAgent} agent
   * @param {import('./config.mjs').Config} config
   */
  constructor(submission, agent, config) {
    this.submission = submission;
    this.#agent = agent;
    /** Resolves when the task is terminal. It never rejects. */
    this.settled = this.#run(submission.prompt, config);
  }

  get finished() {
    return this.#end !== undefined;
  }

  /** @param {StopReason} reason The first one given becomes the terminal state. */
  stop(reason) {
    if (this.finished) return;
    this.#stopReason ??= reason;
    try {
      this.#agent.cancel();
    } catch (error) {
      this.#error = { code: 'CANCEL_FAILED', message: messageOf(error) };
    }
  }

  view(withUsage = false) {
    return {
      taskId: this.id,
      sessionId: this.submission.sessionId,
      state: this.#stopReason ? 'cancelling' : 'running',
      createdAt: this.#createdAt,
      ...this.#end,
      error: this.#error,
      truncated: this.#truncated,
      usage: withUsage ? this.#usage : undefined,
    };
  }

  /**
   * @param {string} prompt
   * @param {import('./config.mjs').Config} config
   */
  async #run(prompt, { taskTimeoutMs, maxOutputBytes }) {
    const deadline = setTimeout(() => this.stop('timed_out'), taskTimeoutMs);
    const { state, text, error } = await this.#agent.run(prompt, (event) => this.#record(event));
    clearTimeout(deadline);
    this.output = cutToBytes(text, maxOutputBytes);
    this.#truncated = this.output.length < text.length || error?.code === 'OUTPUT_LIMIT';
    if (!this.#stopReason) this.#error = error;
    this.#end = { state: this.#stopReason ?? state, finishedAt: new Date().toISOString() };
    this.events.close();
  }

  /** @param {import('./turn.mjs').TaskEvent} event */
  #record(event) {
    if (event.type === 'unreported_usage') this.#usage.unreportedRequests += 1;
    if (event.type === 'usage') {
      this.#usage.inputTokens += event.inputTokens;
      this.#usage.outputTokens += event.outputTokens;
      this.#usage.cacheReadTokens += event.cacheReadTokens;
      this.#usage.cacheWriteTokens += event.cacheWriteTokens;
    }
    this.events.append(event);
  }
}
