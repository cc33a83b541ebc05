// Lays ACP's updates out as the blocks of one assistant message.

import { SERVER_NAME } from './tool-server.mjs';

/** @import { Update } from './acp.js' */
/** @import { Chunk } from './dsh-api.js' */
/** @typedef {{index: number, type: 'text' | 'reasoning', text: string, isEnded?: true}} Prose */

/** Each agent names an MCP tool in its own way, but all begin with the server's name there. */
const DSH_TOOL = new RegExp(`^(other |mcp__)?errand_${SERVER_NAME}[-_.]`);

export class Blocks {
  /** @type {Prose[]} */
  prose = [];
  /** @type {Map<string, Prose>} The agent's own tool calls, whose output may interleave. */
  #calls = new Map();
  /** @type {{kind: string, block: Prose} | undefined} What more of the same kind continues. */
  #open;
  /** @type {Prose[]} The answer's blocks since the last tool call, which a retry voids. */
  #answer = [];

  /**
   * @param {Update} update
   * @returns {Generator<Chunk>}
   */
  *add(update) {
    const own = update._meta?.errand;
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        if (own?.retracts) return yield* this.#retract();
        return yield* this.#continue(
          own?.notice ? 'notice' : 'answer',
          'text',
          update.content.text,
        );
      case 'agent_thought_chunk':
        return yield* this.#continue('thought', 'reasoning', update.content.text);
      case 'tool_call': {
        this.#answer = [];
        // DSH draws a card for its own tools. Cards have no live output, but reasoning rows do.
        if (DSH_TOOL.test(update.title)) return;
        const block = yield* this.#start('reasoning');
        this.#calls.set(update.toolCallId, block);
        return yield append(block, `${update.title}\n`);
      }
      case 'tool_call_update': {
        const block = this.#calls.get(update.toolCallId);
        if (block && own?.outputDelta) yield append(block, own.outputDelta);
        if (block && update.status === 'failed') {
          // A row that is folded shows only its first line.
          yield endAs(block, `${own?.denied ? '[denied]' : '[failed]'} ${block.text}`);
          this.#calls.delete(update.toolCallId);
        }
      }
    }
  }

  /**
   * @param {{id: string, name: string, arguments: string}[]} calls DSH runs these next.
   * @returns {Generator<Chunk>}
   */
  *end(calls) {
    for (const block of this.prose) {
      if (!block.isEnded) yield endAs(block, block.text);
    }
    for (const [offset, call] of calls.entries()) {
      const index = this.prose.length + offset;
      const { id, name } = call;
      yield { type: 'block-start', index, blockType: 'tool-call' };
      yield { type: 'tool-call-delta', index, id, name, argumentsDelta: call.arguments };
      yield { type: 'block-end', index, block: { type: 'tool-call', ...call } };
    }
  }

  /**
   * @param {string} kind
   * @param {Prose['type']} type
   * @param {string} text
   * @returns {Generator<Chunk>}
   */
  *#continue(kind, type, text) {
    if (this.#open?.kind === kind) return yield append(this.#open.block, text);
    // A folded row would show only the empty line.
    const opening = text.replace(/^\n+/, '');
    if (!opening) return;
    const block = yield* this.#start(type);
    this.#open = { kind, block };
    if (kind === 'answer') this.#answer.push(block);
    yield append(block, opening);
  }

  /** @returns {Generator<Chunk>} */
  *#retract() {
    for (const block of this.#answer.splice(0)) yield endAs(block, '');
    this.#open = undefined;
  }

  /**
   * @param {Prose['type']} type
   * @returns {Generator<Chunk, Prose>}
   */
  *#start(type) {
    const block = { index: this.prose.length, type, text: '' };
    this.prose.push(block);
    this.#open = undefined;
    yield { type: 'block-start', index: block.index, blockType: type };
    return block;
  }
}

/**
 * DSH shows and keeps this text, in place of what was streamed.
 * @param {Prose} block
 * @param {string} text
 * @returns {Chunk}
 */
function endAs(block, text) {
  block.text = text;
  block.isEnded = true;
  return { type: 'block-end', index: block.index, block: { type: block.type, text } };
}

/**
 * @param {Prose} block
 * @param {string} text
 * @returns {Chunk}
 */
function append(block, text) {
  block.text += text;
  return { type: `${block.type}-delta`, index: block.index, text };
}
