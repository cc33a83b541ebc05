// Takes the place of DSH's headless runner, and speaks lines of JSON with errand:
//
//   out  {type: 'ready', version, key?, defaultModel, models}
//   in   {cwd, tools, permissionMode, shellTool?, model?, effort?}
//
// and then, for each turn:
//
//   in   {prompt}
//   out  the turn's events, as the host plugin gives them
//   out  {type: 'shell_call', id, arguments}, for each call of the shell tool
//   out  {type: 'file_call', id, callId}, before the path of a file tool is checked
//   in   {type: 'reply', id, value}, to either of those
//   in   {type: 'cancel'}
//   out  {type: 'end', state, error?}
//
// The end of stdin ends DSH.

import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { describeHost, describeKey, describeModels, startAgent } from './dsh.mjs';
import { messageOf } from './errors.mjs';
import { CONFINED_TOOLS } from './tool-policy.mjs';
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

/** @type {import('./dsh-api.js').ToolOutput} */
const TEXT_OUTPUT = { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] };

/** @type {((value: any) => void)[]} What takes each reply, by the request's id. */
const requests = [];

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
  const { shellTool, ...plan } = JSON.parse((await lines.next()).value);
  // A user who has turned DSH's own shell tool off gets no other.
  if (shellTool && ctx.tools.get('bash')) {
    const execute = (/** @type {unknown} */ args) => ask('shell_call', { arguments: args });
    ctx.tools.register({ ...shellTool, output: TEXT_OUTPUT, execute });
    plan.tools.push(shellTool.name);
  }
  ctx.on('tools/pre-execute', async ({ name, callId }, next) => {
    const mayRun = !CONFINED_TOOLS.includes(name) || (await ask('file_call', { callId }));
    return mayRun ? next() : { kind: 'deny', reason: 'a command is moving files; try again' };
  });
  const agent = await startAgent(ctx, plan);
  for await (const line of lines) {
    const message = JSON.parse(line);
    if (message.type === 'cancel') agent.cancel();
    else if (message.type === 'reply') requests[message.id]?.(message.value);
    else agent.run(message.prompt, send).then(sendEnd);
  }
}

/**
 * errand also replies when the turn is cancelled, once it has ended a command.
 * @param {string} type
 * @param {object} fields
 * @returns {Promise<any>}
 */
function ask(type, fields) {
  return new Promise((resolve) => {
    send({ type, id: requests.length, ...fields });
    requests.push(resolve);
  });
}

/** @param {import('./turn.mjs').Outcome} outcome */
function sendEnd({ state, error }) {
  send({ type: 'end', state, error });
}

/** @param {object} message */
function send(message) {
  process.stdout.write(`${JSON.stringify(message)}\n`);
}
