// Reads DSH's session events as a task's events and outcome.

import { cutToBytes } from './event-log.mjs';

/** @import { Block, SessionEvent, TokenUsage } from './dsh-api.js' */
/**
 * @typedef {{type: 'text' | 'reasoning', text: string}
 *   | {type: 'tool_call', callId: string, name: string, arguments: string}
 *   | {type: 'tool_result', callId: string, isError: boolean, output: string}
 *   | {type: 'denied', callId: string, name: string, reason: string}
 *   | {type: 'usage', model: string} & Required<TokenUsage>
 *   | {type: 'retrying', cause: string}
 *   | {type: 'unreported_usage'}} TaskEvent
 */
/**
 * @typedef {object} Outcome
 * @property {'completed' | 'failed' | 'cancelled'} state
 * @property {string} text
 * @property {{code: string, message: string}} [error]
 */

const MAX_DETAIL_BYTES = 4096;

/** Turns one task's live session events into task events. */
export class TurnObserver {
  #emit;
  #streamed = false;
  #usageDue = false;

  /** @param {(event: TaskEvent) => void} emit */
  constructor(emit) {
    this.#emit = emit;
  }

  /** @param {SessionEvent} event */
  observe({ type, data }) {
    switch (type) {
      case 'step/start':
        this.#streamed = false;
        this.#usageDue = true;
        break;
      case 'assistant/chunk':
        this.#streamed = true;
        if (data.chunk.type === 'text-delta') this.#emit({ type: 'text', text: data.chunk.text });
        if (data.chunk.type === 'reasoning-delta') {
          this.#emit({ type: 'reasoning', text: data.chunk.text });
        }
        break;
      case 'assistant/message':
        // A DSH that logs no chunks still gives whole messages.
        for (const { type, text = '' } of this.#streamed ? [] : data.message.content) {
          if (type === 'text' || type === 'reasoning') this.#emit({ type, text });
        }
        this.#usageDue = false;
        this.#reportUsage(data.message.source.model, data.usage);
        // DSH runs the calls one by one. Announced together, they read as one response's.
        for (const block of data.message.content.filter(({ type }) => type === 'tool-call')) {
          const { id: callId = '', name = '', arguments: input = '' } = block;
          this.#emit({ type: 'tool_call', callId, name, arguments: brief(input) });
        }
        break;
      case 'compaction/summary':
        this.#reportUsage(data.model, data.usage);
        break;
      case 'llm/retry':
        this.#emit({ type: 'retrying', cause: brief(data.failure.message) });
        break;
      case 'llm/retry-started':
        this.#emit({ type: 'unreported_usage' });
        break;
      case 'step/end':
        if (this.#usageDue) this.#emit({ type: 'unreported_usage' });
        break;
      case 'tool/result':
        for (const { toolCallId: callId, content, isError = false } of data.message.content) {
          const output = brief(textOf(content));
          this.#emit({ type: 'tool_result', callId, isError, output });
        }
        break;
    }
  }

  /**
   * @param {import('./dsh-api.js').ToolCall} call
   * @param {string} reason
   */
  denied({ callId, name }, reason) {
    this.#emit({ type: 'denied', callId, name, reason: brief(reason) });
  }

  /**
   * @param {string} model
   * @param {TokenUsage | undefined} usage
   */
  #reportUsage(model, usage) {
    if (!usage) return this.#emit({ type: 'unreported_usage' });
    const { inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 } = usage;
    const tokens = { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens };
    this.#emit({ type: 'usage', model, ...tokens });
  }
}

/**
 * @param {readonly SessionEvent[]} events What the session logged during the task.
 * @returns {Outcome}
 */
export function outcomeOf(events) {
  const text = textOf(
    events.flatMap(({ type, data }) => (type === 'assistant/message' ? data.message.content : [])),
  );
  const reason = events.findLast((event) => event.type === 'turn/end')?.data.reason;
  switch (reason?.kind) {
    case 'completed':
      return { state: 'completed', text };
    case 'aborted':
      return { state: 'cancelled', text };
    case 'max-tokens':
      return failure('OUTPUT_LIMIT', 'the model reached its output token limit', text);
    case 'blocked':
      return failure('RUNTIME_BLOCKED', 'a DSH plugin blocked the turn', text);
    case 'error':
      return failure('RUNTIME_FAILURE', `${reason.error?.code}: ${reason.error?.message}`, text);
    default:
      return failure('RUNTIME_FAILURE', `the turn ended as ${reason?.kind ?? 'unknown'}`, text);
  }
}

/**
 * @param {string} code
 * @param {string} message
 * @returns {Outcome}
 */
export function failure(code, message, text = '') {
  return { state: 'failed', text, error: { code, message: brief(message) } };
}

/** @param {Block[]} blocks */
export function textOf(blocks) {
  return blocks.map((block) => (block.type === 'text' ? block.text : '')).join('');
}

/** @param {string} detail */
function brief(detail) {
  return cutToBytes(detail, MAX_DETAIL_BYTES);
}
