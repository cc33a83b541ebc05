// DSH's stored sessions, which outlive the plugin's own: listing, reading and opening them again.

import { BridgeError, messageOf } from './errors.mjs';
import { TurnObserver, textOf } from './turn.mjs';

/** @import { Context, SessionEvent } from './dsh-api.js' */
/**
 * @typedef {object} Origin The stored session that a new one goes on from.
 * @property {string} id
 * @property {string} [cwd]
 * @property {readonly SessionEvent[]} [seed] For a fork: the log to copy.
 */

/** The plugin's own prompts have the second. */
const PROMPT_SOURCES = ['user', 'errand-dsh-host'];
const TITLE_CHARACTERS = 200;

/**
 * @param {Context} ctx
 * @param {{thread?: string, fork?: boolean, mark?: number}} request
 * @returns {Promise<Origin | undefined>}
 */
export async function originOf(ctx, { thread, fork, mark }) {
  if (!thread) {
    if (fork || mark !== undefined) throw new BridgeError('INVALID_INPUT', 'pass "thread" too');
    return undefined;
  }
  const { meta, events } = await inspect(ctx, thread);
  if (fork) return { id: thread, seed: events.slice(0, mark ?? markOf(events)) };
  if (ctx.agents.get(thread)) throw new BridgeError('THREAD_BUSY', `${thread} is open in DSH`);
  return { id: thread, cwd: meta.cwd };
}

/**
 * The latest first.
 * @param {Context} ctx
 * @param {string} directory
 */
export async function listThreads(ctx, directory) {
  const headers = await storeOf(ctx).list();
  const threads = [];
  for (const { id } of headers.filter(({ cwd, origin }) => cwd === directory && !origin)) {
    // One damaged log must not hide the others.
    const events = (await inspect(ctx, id).catch(() => undefined))?.events ?? [];
    const prompt = events.map(promptOf).find(Boolean);
    if (!prompt) continue;
    const title = events.findLast((event) => event.type === 'session/title')?.data.title ?? prompt;
    const updatedAt = new Date(events.at(-1)?.time ?? 0).toISOString();
    threads.push({ thread: id, title: title.slice(0, TITLE_CHARACTERS), updatedAt });
  }
  return threads.sort((one, other) => other.updatedAt.localeCompare(one.updatedAt));
}

/**
 * @param {Context} ctx
 * @param {string} thread
 */
export async function readThread(ctx, thread) {
  /** @type {(import('./turn.mjs').TaskEvent | {type: 'prompt', text: string})[]} */
  const told = [];
  const observer = new TurnObserver((event) => told.push(event));
  for (const event of (await inspect(ctx, thread)).events) {
    const text = promptOf(event);
    if (text) told.push({ type: 'prompt', text });
    // Without the chunks, each message comes whole.
    else if (event.type !== 'assistant/chunk') observer.observe(event);
  }
  return told.filter(({ type }) => !type.endsWith('usage'));
}

/**
 * Where a fork would hold every finished turn so far.
 * @param {Context} ctx
 * @param {string} thread
 */
export async function markThread(ctx, thread) {
  return markOf((await inspect(ctx, thread)).events);
}

/** @param {readonly SessionEvent[]} events */
function markOf(events) {
  return events.findLastIndex(({ type }) => type === 'turn/end') + 1;
}

/** @param {SessionEvent} event */
function promptOf({ type, data }) {
  if (type !== 'user/message') return undefined;
  const isPrompt = PROMPT_SOURCES.includes(data.source.plugin ?? data.source.kind);
  return isPrompt ? textOf(data.content) : undefined;
}

/**
 * @param {Context} ctx
 * @param {string} thread
 */
async function inspect(ctx, thread) {
  try {
    return await storeOf(ctx).inspect(thread);
  } catch (error) {
    throw new BridgeError('THREAD_LOST', messageOf(error));
  }
}

/** @param {Context} ctx */
function storeOf(ctx) {
  const store = ctx.get('sessionPersistence');
  if (!store) throw new BridgeError('THREAD_LOST', 'this DSH stores no sessions');
  return store;
}
