// A DSH plugin that makes errand's providers conversation backends. It only translates between DSH
// and `errand acp`, which holds every rule. See docs/dsh-backend.md.

import { Adapter } from './adapter.mjs';
import { REBIND_COMMAND } from './binding.mjs';
import { Door } from './door.mjs';
import { importCommand } from './import.mjs';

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

  for (const door of doors) ctx.commands.register(importCommand(ctx, door));
  ctx.commands.register({
    name: REBIND_COMMAND,
    description: "Go on in a new thread of the agent, which is told this session's messages",
    // DSH logs the command, and bindings from before it no longer count.
    handler: () => ({ kind: 'success', text: 'Your next message starts a new thread.' }),
  });
}
