// Turns DSH's messages into what an agent is sent.

import { bindingOf, isUnanswered, threadEvents } from './binding.mjs';

/** @import { Content } from './acp.js' */
/** @import { Door } from './door.mjs' */
/** @import { Block, Context, Session, SessionEvent } from './dsh-api.js' */

/**
 * What the session has gained since the agent last had the word. That includes other models' turns.
 * @param {Context} ctx
 * @param {Session} session
 * @param {Door} door
 */
export function unheard(ctx, session, door) {
  const { events } = session;
  const heard = threadEvents(session, door).findLast((event) => !isUnanswered(event, events));
  return toContent(ctx, events.slice((heard?.seq ?? -1) + 1).flatMap(spoken));
}

/**
 * @param {SessionEvent} event
 * @returns {Block[]}
 */
function spoken(event) {
  if (event.type === 'user/message') return bindingOf(event) ? [] : event.data.content;
  if (event.type !== 'assistant/message') return [];
  return event.data.message.content.flatMap((block) =>
    block.type === 'text'
      ? { type: 'text', text: `<earlier_answer>\n${block.text}\n</earlier_answer>` }
      : [],
  );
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
