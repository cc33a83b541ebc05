// Takes the place of DSH's headless runner, and speaks lines of JSON with errand:
//
//   out  {type: 'ready', version, key?, defaultModel, models}
//   in   {prompt, cwd, tools, permissionMode, model?, effort?}
//   out  the task's events, as the host plugin gives them
//   in   any further line cancels the task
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
  runTask(ctx)
    .catch((error) => failure('RUNTIME_FAILURE', messageOf(error)))
    .then(({ state, error }) => send({ type: 'end', state, error }));
}

/**
 * @param {Context} ctx
 * @returns {Promise<import('./turn.mjs').Outcome>}
 */
async function runTask(ctx) {
  // The loader waits for `apply`, so yield before waiting for the loader.
  await sleep(0);
  await ctx.get('loader')?.await();
  const version = describeHost().desktopVersion;
  send({ type: 'ready', version, key: await describeKey(ctx), ...(await describeModels(ctx)) });

  const input = createInterface({ input: process.stdin });
  // DSH has nothing to save, and errand ends whatever it started.
  input.on('close', () => process.exit());
  const lines = input[Symbol.asyncIterator]();
  const { prompt, ...plan } = JSON.parse((await lines.next()).value);
  const agent = await startAgent(ctx, plan);
  const outcome = agent.run(prompt, send);
  lines.next().then(agent.cancel);
  return outcome;
}

/** @param {object} message */
function send(message) {
  process.stdout.write(`${JSON.stringify(message)}\n`);
}
