// Turns DSH's messages into what an agent is sent.

import { bindingOf, isUnanswered, threadEvents } from './binding.mjs';

/** @import { Content, Limits } from './acp.js' */
/** @import { Door } from './door.mjs' */
/** @import { Block, Context, Message, Session, SessionEvent, TurnEnd } from './dsh-api.js' */
/** @typedef {{events: SessionEvent[], end?: TurnEnd}} PastTurn The current turn has no end yet. */

/** Of earlier text. More would crowd the model's context. */
const EARLIER_BYTES = 256 * 1024;
/** Any model has room for this much text. */
const SHORT_BYTES = 64 * 1024;
/** A turn ends so when the user stops it, or when DSH ends in the middle of it. */
const STOPS = ['aborted', 'interrupted'];
/** With these codes, errand refuses a prompt for what it holds. */
const REFUSALS = ['input_too_large', 'invalid_request', 'unsupported'];
/** A model's API that cannot read an image fails the turn like any other fault. */
const IMAGE_FAULTS = [...REFUSALS, 'agent_error'];

const STOPPED = textBlock(
  '<note>The user stopped a turn here. If you have seen its request, take that as withdrawn, ' +
    'unless the user asks for it again.</note>',
);
const FAILED = textBlock(
  '<note>A turn failed here, and the user was told that its request was not carried out. ' +
    'Do not act on that request, unless the user asks for it again.</note>',
);
const LEFT_OUT = textBlock('<note>Some earlier messages or images are left out.</note>');
const LOST_IMAGE = textBlock('<note>An image is left out here.</note>');

/**
 * What the session has gained since the agent last had the word: this step's messages, after as
 * much of the earlier ones as fits. Nothing earlier can get the prompt refused.
 * @param {Session} session
 * @param {Door} door
 * @param {Block[]} notes The plugin's own, which come last.
 */
export async function unheard(session, door, notes = []) {
  const { events } = session;
  const heard = threadEvents(session, door).findLast((event) => !isUnanswered(event, events));
  const from = (heard?.seq ?? -1) + 1;
  const step = Math.max(
    from,
    events.findLastIndex(({ type }) => type === 'step/start'),
  );
  const messages = events.slice(step).flatMap(messageOf);
  const current = [...messages.flatMap(({ content }) => content), ...notes];
  const earlier = retell(events.slice(from, step));
  return [...fit(earlier, current, await door.limits()), ...current];
}

/**
 * The user's own words in the current turn, without the context that DSH adds.
 * @param {Session} session
 */
export function typedWords({ events }) {
  const turn = events.slice(events.findLastIndex(({ type }) => type === 'turn/start'));
  const blocks = turn
    .flatMap(messageOf)
    .filter(isTyped)
    .flatMap(({ content }) => content);
  return blocks.find((block) => block.type === 'text')?.text;
}

/**
 * Other models' turns, and those that were stopped or failed.
 * @param {SessionEvent[]} events
 */
function retell(events) {
  const turns = splitIntoTurns(events);
  const lastImageFault = turns.findLastIndex(({ end }) => failedWith(end, IMAGE_FAULTS));
  return turns
    .map(retellTurn)
    .flatMap((blocks, index) => (index <= lastImageFault ? withoutImages(blocks) : blocks));
}

/** @param {SessionEvent[]} events */
function splitIntoTurns(events) {
  /** @type {PastTurn[]} */
  const turns = [{ events: [] }];
  for (const event of events) {
    const turn = turns[turns.length - 1];
    if (event.type === 'turn/end') {
      turn.end = event.data;
      turns.push({ events: [] });
    } else turn.events.push(event);
  }
  return turns;
}

/** @param {PastTurn} turn */
function retellTurn({ events, end }) {
  const split = events.findLastIndex(({ type }) => type === 'assistant/message') + 1;
  const answered = events.slice(0, split).flatMap(retellEvent);
  const unanswered = events.slice(split).flatMap(messageOf);
  if (!end) return [...answered, ...unanswered.flatMap(({ content }) => content)];

  // DSH adds its own context only once, so that stays.
  const context = unanswered.filter((one) => !isTyped(one)).flatMap(asEarlier);
  const isStop = STOPS.includes(end.reason.kind) || failedWith(end, ['cancelled']);
  if (isStop) return [...answered, ...context, STOPPED];
  if (failedWith(end, REFUSALS)) return [...answered, ...context, FAILED];
  const told = [...answered, ...unanswered.flatMap(asEarlier)];
  return end.reason.error ? [...told, FAILED] : told;
}

/** @param {SessionEvent} event */
function retellEvent(event) {
  if (event.type === 'assistant/message') return earlierAnswer(event.data.message);
  return messageOf(event).flatMap(asEarlier);
}

/**
 * Whether a prompt is too small to be refused for its own size.
 * @param {Block[]} blocks
 */
export function isShort(blocks) {
  return blocks.every(({ type }) => type === 'text') && bytesOf(blocks) <= SHORT_BYTES;
}

/**
 * The earlier blocks that there is room for beside the current ones. The latest are preferred.
 * @param {Block[]} earlier
 * @param {Block[]} current
 * @param {Limits} limits
 */
function fit(earlier, current, limits) {
  const images = current.filter((block) => block.type === 'image');
  const texts = current.filter((block) => block.type === 'text');
  let textRoom = Math.min(EARLIER_BYTES, limits.textBytes - bytesOf([LEFT_OUT, ...texts]));
  let imageRoom = limits.totalImageBytes - bytesOf(images);
  let imagesLeft = limits.images - images.length;
  /** @type {Block[]} */
  const kept = [];
  for (const block of earlier.toReversed()) {
    const bytes = bytesOf([block]);
    if (block.type === 'image') {
      if (imagesLeft <= 0 || bytes > Math.min(imageRoom, limits.imageBytes)) continue;
      imagesLeft -= 1;
      imageRoom -= bytes;
    } else {
      if (bytes > textRoom) continue;
      textRoom -= bytes;
    }
    kept.push(block);
  }
  if (kept.length < earlier.length) kept.push(LEFT_OUT);
  return kept.reverse();
}

/** @param {Block[]} blocks */
function bytesOf(blocks) {
  let bytes = 0;
  for (const block of blocks) {
    if (block.type === 'image') bytes += block.attachment.bytes;
    // errand joins texts with a line break.
    if (block.type === 'text') bytes += Buffer.byteLength(block.text) + 1;
  }
  return bytes;
}

/** @param {SessionEvent} event */
function messageOf(event) {
  return event.type === 'user/message' && !bindingOf(event) ? [event.data] : [];
}

/** @param {Message} message */
function isTyped({ source }) {
  return source.kind === 'user';
}

/**
 * @param {TurnEnd | undefined} end
 * @param {string[]} codes
 */
function failedWith(end, codes) {
  return codes.includes(end?.reason.error?.code ?? '');
}

/** @param {Message} message */
function asEarlier(message) {
  if (!isTyped(message)) return message.content;
  return message.content.map((block) =>
    block.type === 'text' ? tagged('earlier_message', block.text) : block,
  );
}

/** @param {Message} message */
function earlierAnswer({ content }) {
  return content.flatMap((block) =>
    block.type === 'text' && block.text ? tagged('earlier_answer', block.text) : [],
  );
}

/** @param {Block[]} blocks */
function withoutImages(blocks) {
  return blocks.map((block) => (block.type === 'image' ? LOST_IMAGE : block));
}

/**
 * @param {string} tag
 * @param {string} text
 */
function tagged(tag, text) {
  return textBlock(`<${tag}>\n${text}\n</${tag}>`);
}

/**
 * @param {string} text
 * @returns {Block}
 */
export function textBlock(text) {
  return { type: 'text', text };
}

/**
 * ACP and MCP spell text and images alike.
 * @param {Context} ctx
 * @param {Block[]} blocks
 */
export async function toContent(ctx, blocks) {
  /** @type {Content[]} */
  const content = [];
  for (const block of blocks) {
    if (block.type === 'text') content.push({ type: 'text', text: block.text });
    if (block.type !== 'image') continue;
    const { data } = await ctx.attachments.readImage(block.attachment);
    const mimeType = block.attachment.mediaType;
    content.push({ type: 'image', mimeType, data: Buffer.from(data).toString('base64') });
  }
  return content;
}
