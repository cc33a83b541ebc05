// One ACP prompt. To DSH it is several steps: a call of one of DSH's tools ends a step, DSH runs
// the tool as it would for any model, and the next step hands the result to the waiting agent.

import { randomUUID } from 'node:crypto';
import {
  bindingNotice,
  isThreadLost,
  openBeforeOversized,
  openConversation,
  rebindRequired,
  TOO_LARGE,
  threadTooLarge,
} from './binding.mjs';
import { Blocks } from './blocks.mjs';
import { Failure } from './failure.mjs';
import { askApproval, askQuestion, permissionOptions } from './permissions.mjs';
import { isPlanning, PLANNING_NOTE, refusalInPlanMode } from './plan-mode.mjs';
import { isShort, textBlock, toContent, typedWords, unheard } from './prompt.mjs';
import { serveTools } from './tool-server.mjs';

/** @import { McpServer, OpenSession, PromptResponse, Update } from './acp.js' */
/** @import { Door } from './door.mjs' */
/** @import { Agent, Block, Chunk, Context, Request } from './dsh-api.js' */
/** @import { CallTool, ToolResult } from './tool-server.mjs' */
/** @typedef {{id: string, name: string, arguments: string}} Call */

const CUT_OFF = textBlock(
  '<note>The user did not stop you: your turn was restarted, since the session entered or left ' +
    'plan mode. Go on with it. Your last tool calls had run, with these results:</note>',
);

export class Turn {
  #ctx;
  #agent;
  #isPlanning;
  /** @type {Block[]} What the plugin adds to the prompt. */
  #notes = [];
  /** @type {Update[]} */
  #updates = [];
  /** @type {Call[]} Not yet handed to DSH. */
  #calls = [];
  /** @type {Map<string, (result: ToolResult) => void>} */
  #waiting = new Map();
  /** @type {Chunk[] | undefined} The last chunks, once the prompt has ended. */
  #ending;
  #wake = () => {};
  #stopped = new AbortController();

  /**
   * @param {Context} ctx
   * @param {Agent} agent
   * @param {Door} door
   * @param {Request} request
   * @param {Turn} [earlier] The session's last turn, which may still be stopping.
   */
  constructor(ctx, agent, door, request, earlier) {
    this.#ctx = ctx;
    this.#agent = agent;
    this.door = door;
    this.#isPlanning = isPlanning(agent.session);
    if (earlier?.isOpen && earlier.door === door) {
      const results = earlier.#awaitedResults(request.messages);
      this.#notes.push(CUT_OFF, ...results.flatMap(({ content }) => content));
    }
    if (this.#isPlanning) this.#notes.push(PLANNING_NOTE);
    this.ended = this.#run(request, earlier?.ended)
      .then(completion, (error) => [failed(error)])
      .then((ending) => {
        this.#ending = ending;
        this.stop();
      });
  }

  /** Whether DSH's next step belongs to this turn. */
  isOpen = true;

  /**
   * A task keeps its access to its end, so plan mode's start or end takes a new one.
   * @param {Door} door That of DSH's next step.
   */
  goesOnWith(door) {
    return (
      this.isOpen && this.door === door && this.#isPlanning === isPlanning(this.#agent.session)
    );
  }

  stop() {
    this.#stopped.abort();
    this.#wake();
  }

  /**
   * @param {Request} request
   * @returns {AsyncGenerator<Chunk>}
   */
  async *step({ messages, signal }) {
    await this.#returnResults(messages);
    const blocks = new Blocks();
    const stop = () => this.stop();
    signal?.addEventListener('abort', stop);
    try {
      while (!signal?.aborted) {
        const update = this.#updates.shift();
        if (update) yield* blocks.add(update);
        else if (this.#ending || this.#calls.length > 0) break;
        else await new Promise((resolve) => (this.#wake = () => resolve(undefined)));
      }
    } finally {
      signal?.removeEventListener('abort', stop);
    }
    signal?.throwIfAborted();
    const ending = this.#ending;
    this.isOpen &&= !ending;
    yield* blocks.end(ending ? [] : this.#calls.splice(0));
    yield* ending ?? [{ type: 'finish', reason: { kind: 'tool-calls' } }];
  }

  /**
   * @param {Request} request
   * @param {Promise<void>} [earlier]
   */
  async #run(request, earlier) {
    await earlier;
    const server = await serveTools(request.tools ?? [], this.#callTool);
    try {
      return await this.#converse(request, [server.entry]);
    } finally {
      server.close();
    }
  }

  /**
   * @param {Request} request
   * @param {McpServer[]} servers
   */
  async #converse(request, servers) {
    const { door } = this;
    const { session } = this.#agent;
    const open = await openConversation(door, session, servers);
    const blocks = await unheard(session, door, this.#notes);
    const ask = async (/** @type {OpenSession} */ conversation) => {
      try {
        await this.#configure(conversation, request);
        return await this.#prompt(conversation, blocks);
      } finally {
        door.listeners.delete(conversation.sessionId);
      }
    };
    return ask(open).catch(async (error) => {
      if (error.code !== TOO_LARGE || !isShort(blocks)) throw error;
      const lighter = await openBeforeOversized(door, session, servers);
      if (!lighter) throw threadTooLarge(error.reason);
      return ask(lighter).catch((again) => {
        throw again.code === TOO_LARGE ? threadTooLarge(again.reason) : again;
      });
    });
  }

  /**
   * @param {OpenSession} open
   * @param {Request} request
   */
  async #configure({ sessionId, configOptions }, { model, reasoningEffort }) {
    const permissions = permissionOptions(this.#ctx, this.#agent, configOptions, this.#isPlanning);
    const options = { ...permissions, model, effort: reasoningEffort ?? 'default' };
    for (const [configId, value] of Object.entries(options)) {
      const current = configOptions.find(({ id }) => id === configId)?.currentValue ?? 'default';
      if (current === value) continue;
      const change = { sessionId, configId, value };
      ({ configOptions } = await this.door.request('session/set_config_option', change));
    }
  }

  /**
   * @param {OpenSession} open
   * @param {Block[]} blocks
   */
  async #prompt(open, blocks) {
    const { sessionId } = open;
    const [ctx, agent, door] = [this.#ctx, this.#agent, this.door];
    const { session } = agent;
    const { signal } = this.#stopped;
    const prompt = await toContent(ctx, blocks);
    const taskId = `dsh-${randomUUID()}`;
    signal.throwIfAborted();
    const notice = bindingNotice(door, {
      owner: session.id,
      conversation: sessionId,
      task: taskId,
    });
    session.append('user/message', notice, { surfaceOp: 'append' });
    // On disk before anything is spent, so that a crash cannot lead to a second thread.
    await ctx.sessions.flush(session);
    signal.throwIfAborted();

    door.listeners.set(sessionId, {
      update: ({ update, _meta }) => {
        if (_meta?.errand?.taskId !== taskId) return;
        this.#updates.push(update);
        this.#wake();
      },
      approve: (request, withdrawn) =>
        askApproval(ctx, agent, request, AbortSignal.any([signal, withdrawn])),
      answer: (request, withdrawn) =>
        askQuestion(ctx, agent, request, AbortSignal.any([signal, withdrawn])),
    });
    const cancel = () => door.cancel(sessionId);
    signal.addEventListener('abort', cancel);
    const description = typedWords(session);
    const errand = { taskId, description, depth: session.header.delegationDepth };
    return door
      .request('session/prompt', { sessionId, prompt, _meta: { errand } })
      .catch((error) => {
        throw isThreadLost(error, open) ? rebindRequired(error.reason) : error;
      })
      .finally(() => signal.removeEventListener('abort', cancel));
  }

  /** @type {CallTool} */
  #callTool = async (name, input) => {
    const refusal = this.#isPlanning && refusalInPlanMode(name);
    if (refusal) return { content: [{ type: 'text', text: refusal }], isError: true };
    const id = `call-${randomUUID()}`;
    this.#calls.push({ id, name, arguments: JSON.stringify(input) });
    this.#wake();
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  };

  /** @param {Request['messages']} messages */
  async #returnResults(messages) {
    if (this.#waiting.size === 0) return;
    // What the user said meanwhile goes along with the first result.
    const news = await unheard(this.#agent.session, this.door);
    for (const result of this.#awaitedResults(messages)) {
      const content = await toContent(this.#ctx, [...result.content, ...news.splice(0)]);
      this.#waiting.get(result.toolCallId)?.({ content, isError: result.isError ?? false });
      this.#waiting.delete(result.toolCallId);
    }
  }

  /** @param {Request['messages']} messages */
  #awaitedResults(messages) {
    const blocks = messages.flatMap(({ content }) => content);
    const results = blocks.filter((block) => block.type === 'tool-result');
    return results.filter(({ toolCallId }) => this.#waiting.has(toolCallId));
  }
}

/**
 * @param {PromptResponse} response
 * @returns {Chunk[]}
 */
function completion({ stopReason, usage }) {
  const cancelled = new Failure('cancelled', 'the task was cancelled', 'Send a message to go on.');
  /** @type {Chunk} */
  const finish =
    stopReason === 'end_turn' ? { type: 'finish', reason: { kind: 'stop' } } : failed(cancelled);
  if (!usage) return [finish];
  // DSH counts cached input apart from the rest.
  const cacheReadTokens = usage.cachedReadTokens ?? 0;
  const inputTokens = usage.inputTokens - cacheReadTokens;
  const { outputTokens } = usage;
  return [{ type: 'usage', usage: { inputTokens, outputTokens, cacheReadTokens } }, finish];
}

/**
 * @param {unknown} error
 * @returns {Chunk}
 */
function failed(error) {
  const failure =
    error instanceof Failure
      ? { code: error.code, message: error.advice }
      : { code: 'internal', message: String(error) };
  return { type: 'finish', reason: { kind: 'error', failure } };
}
