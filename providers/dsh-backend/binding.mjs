// Which conversation a DSH session continues. The record is a notice in the session's own log, so
// it is stored, copied by a fork and deleted with the session.

import { randomUUID } from 'node:crypto';
import { Failure } from './failure.mjs';

/** @import { McpServer, OpenSession } from './acp.js' */
/** @import { Door } from './door.mjs' */
/** @import { Binding, Message, Session, SessionEvent } from './dsh-api.js' */

export const REBIND_COMMAND = 'errand-rebind';
export const TOO_LARGE = 'input_too_large';
/** The errors which say that a conversation is gone or cannot branch. */
const UNPROVED = ['not_found', 'resume_failed', 'unsupported'];

/**
 * @param {Door} door
 * @param {Omit<Binding, 'route'>} binding
 * @returns {Message}
 */
export function bindingNotice(door, binding) {
  const { conversation, task } = binding;
  const summary = `${door.name}, conversation ${conversation}`;
  const text = task ? `This turn is errand's task ${task}.` : 'Imported from the agent.';
  const errand = { ...binding, route: door.route };
  return {
    id: randomUUID(),
    role: 'user',
    content: [{ type: 'text', text }],
    source: { kind: 'plugin', plugin: 'errand', form: 'notice', summary, errand },
  };
}

/** @param {SessionEvent} event */
export function bindingOf(event) {
  return event.type === 'user/message' ? event.data.source.errand : undefined;
}

/**
 * Whether this is the binding of a turn that failed or was stopped before the agent gave any sign.
 * @param {SessionEvent} event
 * @param {readonly SessionEvent[]} events
 */
export function isUnanswered(event, events) {
  if (!bindingOf(event)?.task) return false;
  const next = events
    .slice(event.seq)
    .find(({ type }) => type === 'assistant/chunk' || type === 'turn/end');
  return next?.type !== 'assistant/chunk' || next.data.chunk.type === 'finish';
}

/**
 * The events that the door's thread knows of by itself.
 * @param {Session} session
 * @param {Door} door
 */
export function threadEvents({ events }, { route }) {
  const rebind = events.findLastIndex(
    (event) => event.type === 'command/run' && event.data.name === REBIND_COMMAND,
  );
  return events
    .slice(rebind + 1)
    .filter((event) =>
      event.type === 'assistant/message'
        ? event.data.message.source.provider === route
        : bindingOf(event)?.route === route,
    );
}

/**
 * Starts a conversation only for a session in which this agent has never had a turn.
 * @param {Door} door
 * @param {Session} session
 * @param {McpServer[]} mcpServers
 * @returns {Promise<OpenSession>}
 */
export async function openConversation(door, session, mcpServers) {
  const place = { cwd: session.header.cwd, mcpServers };
  const known = threadEvents(session, door);
  if (known.length === 0) return door.request('session/new', place);
  const bindings = known.flatMap((event) => bindingOf(event) ?? []).reverse();
  const answered = lastAnswered(session, door);
  if (bindings.length === 0) throw rebindRequired('this session names no thread');
  const [{ owner, conversation }] = bindings;
  try {
    if (owner !== session.id)
      return await fork(door, place, bindings, answered && bindingOf(answered));
    const resumed = await door.request('session/resume', { ...place, sessionId: conversation });
    return { ...resumed, sessionId: conversation };
  } catch (error) {
    return asRebindRequired(error);
  }
}

/**
 * An agent may keep a message in its thread that was too large for the model, and then fail on it
 * in every turn. This opens a thread that ends before such messages.
 * @param {Door} door
 * @param {Session} session
 * @param {McpServer[]} mcpServers
 * @returns {Promise<OpenSession | undefined>} Nothing if the thread can hold no such message.
 */
export async function openBeforeOversized(door, session, mcpServers) {
  const { events } = session;
  const answered = lastAnswered(session, door);
  const hasOversized = events
    .slice(answered?.seq ?? 0)
    .some((event) => event.type === 'turn/end' && event.data.reason.error?.code === TOO_LARGE);
  if (!hasOversized) return undefined;
  const place = { cwd: session.header.cwd, mcpServers };
  const binding = answered && bindingOf(answered);
  if (!binding) return door.request('session/new', place);
  return fork(door, place, [binding]).catch(asRebindRequired);
}

/**
 * The binding's event of the latest turn in which the agent gave a sign.
 * @param {Session} session
 * @param {Door} door
 */
function lastAnswered(session, door) {
  return threadEvents(session, door).findLast(
    (event) => bindingOf(event) && !isUnanswered(event, session.events),
  );
}

/**
 * @param {unknown} error
 * @returns {never}
 */
function asRebindRequired(error) {
  const isUnproved = error instanceof Failure && UNPROVED.includes(error.code);
  throw isUnproved ? rebindRequired(error.reason) : error;
}

/**
 * @param {Door} door
 * @param {object} place
 * @param {Binding[]} bindings Those that the fork copied, the latest first.
 * @param {Binding} [answered] The latest whose turn the new thread must hold.
 * @returns {Promise<OpenSession>}
 */
async function fork(door, place, [{ conversation, task }, ...earlier], answered) {
  if (!task) throw rebindRequired('a thread cannot branch at a turn that was imported');
  const params = { ...place, sessionId: conversation, _meta: { errand: { taskId: task } } };
  return door.request('session/fork', params).catch((error) => {
    // A prompt that errand refused never became a task.
    const maySkip = error.code === 'not_found' && task !== answered?.task && earlier.length > 0;
    if (maySkip) return fork(door, place, earlier, answered);
    throw error;
  });
}

/**
 * Whether a prompt failed for want of the session's thread. An agent that cannot fork says so only
 * at the branch's first turn.
 * @param {Failure} failure
 * @param {OpenSession} open
 */
export function isThreadLost({ code }, open) {
  if (code === 'resume_failed') return true;
  return code === 'unsupported' && open._meta.errand.awaitsFork;
}

/** @param {string} cause */
export function threadTooLarge(cause) {
  const nextStep = `Choose a model with a larger context, or run /${REBIND_COMMAND} to go on in a new thread.`;
  return new Failure(TOO_LARGE, cause, nextStep);
}

/** @param {string} cause */
export function rebindRequired(cause) {
  const nextStep = `No new thread was started. Run /${REBIND_COMMAND} to go on in a new one.`;
  return new Failure('rebind_required', `rebind required: ${cause}`, nextStep);
}
