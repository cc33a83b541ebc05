// A DSH plugin that makes errand's providers conversation backends. It only translates between DSH
// and `errand acp`, which holds every rule. See docs/dsh-backend.md.

import { Adapter } from './adapter.mjs';
import { REBIND_COMMAND } from './binding.mjs';
import { Door } from './door.mjs';
import { importCommand } from './import.mjs';
import { keepLinesInApprovals } from './permissions.mjs';

/** @import { Launch } from './door.mjs' */
/** @import { Context } from './dsh-api.js' */

export const name = 'errand-dsh-backend';
export const inject = [
  'agentPresets',
  'agents',
  'attachments',
  'commands',
  'llm',
  'sessionPersistence',
  'sessions',
  'workspaceRegistry',
];

/**
 * @param {Context} ctx
 * @param {Launch & {providers: {id: string, name: string}[]}} config
 */
export function apply(ctx, config) {
  const doors = config.providers.map((provider) => new Door(provider, config));
  if (doors.length === 0) return;
  const adapter = new Adapter(ctx, doors);
  const routes = doors.map(({ route }) => route);
  ctx.llm.registerAdapter(routes, adapter);
  ctx.effect(() => () => adapter.close());
  ctx.on('session/event', (session, event) => {
    if (event.type === 'turn/end') adapter.endTurn(session.id);
  });
  keepLinesInApprovals(ctx);
  quitOnHangUp();

  for (const door of doors) ctx.commands.register(importCommand(ctx, door));
  ctx.commands.register({
    name: REBIND_COMMAND,
    description: "Go on in a new thread of the agent, which is told this session's messages",
    // DSH logs the command, and bindings from before it no longer count.
    handler: () => ({ kind: 'success', text: 'Your next message starts a new thread.' }),
  });
}

/**
 * DSH stops its turns and saves them on SIGTERM, but dies at once when its terminal is closed.
 * The listener is never removed: a terminal hangs up twice, and a second signal cuts DSH's exit short.
 */
function quitOnHangUp() {
  if (process.listenerCount('SIGHUP') > 0) return;
  process.on('SIGHUP', () => {});
  process.once('SIGHUP', () => process.kill(process.pid, 'SIGTERM'));
}
