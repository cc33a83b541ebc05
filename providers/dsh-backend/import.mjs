// The command that makes DSH sessions of an agent's threads.

import { randomUUID } from 'node:crypto';
import { DEFAULT_MODEL } from './adapter.mjs';
import { bindingNotice, bindingOf } from './binding.mjs';
import { Blocks } from './blocks.mjs';
import { Failure } from './failure.mjs';
import { ask } from './permissions.mjs';

/** @import { ListedSession, Update } from './acp.js' */
/** @import { Door } from './door.mjs' */
/** @import { Agent, Command, Context, Message } from './dsh-api.js' */
/** @typedef {{prompt: string, answer: Blocks}} Exchange */

const ALL = 'All of them';

/**
 * @param {Context} ctx
 * @param {Door} door
 * @returns {Command}
 */
export function importCommand(ctx, door) {
  return {
    name: `import-${door.provider.replaceAll('_', '-')}`,
    description: `Import this workspace's threads of ${door.name}`,
    // A session without turns shows only what a command throws.
    async handler({ agent, signal }) {
      const threads = await newThreads(ctx, door, agent.session.header.cwd);
      if (threads.length === 0) {
        const cause = `${door.name} has no thread here that DSH lacks`;
        throw new Failure('not_found', cause, 'Run the command in the workspace of the thread.');
      }
      const chosen = await choose(ctx, agent, threads, signal);
      /** @type {string[]} */
      const failures = [];
      for (const thread of chosen) {
        signal.throwIfAborted();
        await importThread(ctx, door, agent, thread).catch((error) => {
          failures.push(`${threadId(thread)}: ${error.message}`);
        });
      }
      const text = `Imported ${chosen.length - failures.length} of ${chosen.length}.`;
      if (failures.length > 0) throw new Error([text, ...failures].join('\n'));
      return { kind: 'success', text };
    },
  };
}

/**
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {ListedSession[]} threads
 * @param {AbortSignal} signal
 */
async function choose(ctx, agent, threads, signal) {
  const options = threads.map((thread, index) => ({
    label: `${index + 1}. ${thread.title ?? 'Untitled'}`,
    description: threadId(thread),
  }));
  const question = {
    question: 'Which threads should become sessions?',
    options: [{ label: ALL }, ...options],
    multiSelect: true,
  };
  const labels = (await ask(ctx, agent, question, signal))?.selected ?? [];
  return threads.filter(
    (_, index) => labels.includes(ALL) || labels.includes(options[index].label),
  );
}

/** @param {ListedSession} thread */
function threadId(thread) {
  return thread._meta.errand.threadId ?? '';
}

/**
 * The threads that no DSH session continues, whether errand has bound them or not.
 * @param {Context} ctx
 * @param {Door} door
 * @param {string | undefined} cwd
 */
async function newThreads(ctx, door, cwd) {
  const { sessions, _meta } = await door.request('session/list', { cwd });
  const error = _meta?.errand?.threadsError;
  if (error) throw new Failure(error.code, error.message, error.hint);
  const bound = new Set();
  for (const header of await ctx.sessionPersistence.list()) {
    if (header.cwd !== cwd) continue;
    // A session whose log is damaged continues nothing.
    const stored = await ctx.sessionPersistence.inspect(header.id).catch(() => undefined);
    for (const event of stored?.events ?? []) bound.add(bindingOf(event)?.conversation);
  }
  return sessions.filter((thread) => threadId(thread) && !bound.has(thread.sessionId));
}

/**
 * The new session gets the preset and workspace of the one that asked.
 * @param {Context} ctx
 * @param {Door} door
 * @param {Agent} asker
 * @param {ListedSession} thread
 */
async function importThread(ctx, door, { session }, thread) {
  const { cwd } = session.header;
  const { conversation, exchanges } = await load(door, thread);
  const sessionId = `session-${randomUUID()}`;
  const notice = bindingNotice(door, { owner: sessionId, conversation });
  const chosen = session.events.findLast((event) => event.type === 'agent-preset/selected');
  const { id } = await ctx.agentPresets.resolve(
    chosen?.data.agentPreset ?? session.header.agentPreset,
  );
  const created = await ctx.agents.create({
    sessionId,
    seed: seed(door, exchanges, notice),
    meta: { cwd, agentPreset: id },
    agentOptions: { provider: door.route, model: DEFAULT_MODEL },
    setup: async (scope) => void (await ctx.agentPresets.mount(scope, id)),
  });
  ctx.get('sessionTitle')?.rename(created.agent.session, thread.title?.trim() || threadId(thread));
  await ctx.sessions.flush(created.agent.session);
  const workspace = await ctx.workspaceRegistry.resolveByPath(thread.cwd);
  await workspace?.attachSession(sessionId);
}

/**
 * @param {Door} door
 * @param {ListedSession} thread
 */
async function load(door, { sessionId, cwd }) {
  /** @type {Update[]} */
  const updates = [];
  door.listeners.set(sessionId, { update: ({ update }) => updates.push(update) });
  const loaded = await door
    .request('session/load', { sessionId, cwd, mcpServers: [] })
    .finally(() => door.listeners.delete(sessionId));
  await door.request('session/close', { sessionId });

  /** @type {Exchange[]} */
  const exchanges = [];
  for (const update of updates) {
    if (update.sessionUpdate === 'user_message_chunk') {
      exchanges.push({ prompt: update.content.text, answer: new Blocks() });
    } else {
      Array.from(exchanges.at(-1)?.answer.add(update) ?? []);
    }
  }
  if (exchanges.length === 0) {
    throw new Failure('not_found', 'the thread has no turns', 'Start a new session instead.');
  }
  return { conversation: loaded._meta.errand.conversationId, exchanges };
}

/**
 * The log that DSH would have written for these turns. Only the last has the binding.
 * @param {Door} door
 * @param {Exchange[]} exchanges
 * @param {Message} notice
 */
function seed(door, exchanges, notice) {
  const config = { provider: door.route, model: DEFAULT_MODEL };
  /** @type {(type: string, data: object) => object} */
  const shown = (type, data) => ({ type, data, surfaceOp: 'append' });
  const turns = exchanges.flatMap(({ prompt, answer }, index) => {
    const step = { turn: index + 1, step: 1 };
    const asked = { role: 'user', content: [{ type: 'text', text: prompt }] };
    const content = answer.prose.map(({ type, text }) => ({ type, text }));
    const source = { kind: 'model', ...config };
    const message = { id: randomUUID(), role: 'assistant', content, source };
    const header = { type: 'request/header', data: { header: { config }, reason: 'initial' } };
    return [
      { type: 'turn/start', data: { turn: step.turn } },
      { type: 'step/start', data: step },
      shown('user/message', { id: randomUUID(), ...asked, source: { kind: 'user' } }),
      ...(index === 0 ? [header] : []),
      ...(index === exchanges.length - 1 ? [shown('user/message', notice)] : []),
      shown('assistant/message', { ...step, message }),
      { type: 'step/end', data: step },
      { type: 'turn/end', data: { turn: step.turn, reason: { kind: 'completed' } } },
    ];
  });
  const time = Date.now();
  return turns.map((event, seq) => ({ ...event, seq, time }));
}
