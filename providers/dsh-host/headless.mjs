// Takes the place of DSH's headless runner, and speaks lines of JSON with errand:
//
//   out  {type: 'ready', version, key?, defaultModel, models}
//   in   {cwd, tools, permissionMode, model?, effort?}
//
// and then, for each turn:
//
//   in   {prompt}
//   out  the turn's events, as the host plugin gives them
//   in   any line without a prompt cancels the turn
//   out  {type: 'end', state, error?}
//
// The end of stdin ends DSH.

import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { describeHost, describeKey, describeModels, startAgent } from './dsh.mjs';
import { messageOf } from './errors.mjs';
import { failure } from './turn.mjs';

/** @import { Context } from './dsh-api.js' */

export const name = 'errand-headless';
export const inject = [
  'agents',
  'agentDefaultModel',
  'approval',
  'credentials',
  'llm',
  'permissionPresets',
  'settings',
  'tools',
];

/** @param {Context} ctx */
export function apply(ctx) {
  serve(ctx).catch((error) => sendEnd(failure('RUNTIME_FAILURE', messageOf(error))));
}

/** @param {Context} ctx */
async function serve(ctx) {
  // The loader waits for `apply`, so yield before waiting for the loader.
  await sleep(0);
  await ctx.get('loader')?.await();
  const version = describeHost().desktopVersion;
  send({ type: 'ready', version, key: await describeKey(ctx), ...(await describeModels(ctx)) });

  const input = createInterface({ input: process.stdin });
  // DSH has nothing to save, and errand ends whatever it started.
  input.on('close', () => process.exit());
  const lines = input[Symbol.asyncIterator]();
  const agent = await startAgent(ctx, JSON.parse((await lines.next()).value));
  for await (const line of lines) {
    const { prompt } = JSON.parse(line);
    if (prompt === undefined) agent.cancel();
    else agent.run(prompt, send).then(sendEnd);
  }
}

/** @param {import('./turn.mjs').Outcome} outcome */
function sendEnd({ state, error }) {
  send({ type: 'end', state, error });
}

/** @param {object} message */
function send(message) {
  process.stdout.write(`${JSON.stringify(message)}\n`);
}
