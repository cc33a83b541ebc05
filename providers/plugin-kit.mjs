// What errand's plugins for Gemini CLI and for its fork Qwen Code share. Neither tells enough over
// ACP: both end a turn in good order when its answer was cut off, and report only some responses.

import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';

/** @typedef {{status?: number, kind?: string}} Verdict How errand is to type a failure. */
/** @typedef {(this: any, original: (...rest: any[]) => any, ...rest: any[]) => any} Wrapper */

/** Gemini CLI later takes `process.stdout.write` for its own log. */
const write = process.stdout.write.bind(process.stdout);

/** The agent's own tools that the task's access includes. */
const TOOLS = `${process.env.ERRAND_TOOLS ?? ''} ${process.env.ERRAND_WEB_SEARCH ?? ''}`.split(' ');
const UNLISTED_TOOLS = process.env.ERRAND_UNLISTED_TOOLS?.split(' ') ?? [];

/** What is denied by settings that the agent does not load. @type {string[]} */
export const DENIALS = JSON.parse(readFileSync(new URL('denials.json', import.meta.url), 'utf8'));

/** What the model sees of the MCP servers that errand relays starts so. No other server runs. */
const RELAYED_TOOL = /^mcp__?errand/;

/** @param {string} name */
export function isOffered(name) {
  return (TOOLS.includes(name) && !UNLISTED_TOOLS.includes(name)) || RELAYED_TOOL.test(name);
}

/**
 * @param {string} method
 * @param {object} params
 */
function notify(method, params) {
  write(`${JSON.stringify({ jsonrpc: '2.0', method, params })}\n`);
}

/**
 * `PluginEvent` in errand's source lists the types.
 * @param {string} type
 * @param {object} [fields]
 */
export function tell(type, fields) {
  notify('_errand/plugin', { type, ...fields });
}

/**
 * Puts `wrapper` around a method. A release that lacks the method must not run unconfined.
 * @param {any} owner
 * @param {string} method
 * @param {Wrapper} wrapper
 */
export function wrap(owner, method, wrapper) {
  const original = owner?.[method];
  if (typeof original !== 'function')
    throw new Error(`errand's plugin does not fit this release, which has no ${method}`);
  /** @type {(this: any, ...rest: any[]) => any} */
  const wrapped = function (...rest) {
    return wrapper.call(this, original.bind(this), ...rest);
  };
  owner[method] = wrapped;
}

/**
 * Without ripgrep, a search runs in the agent's own process, beside its login. It may then follow
 * links and `..`, and Gemini CLI hands git a pattern that starts with a dash as an option.
 * @param {any} call Of any file tool.
 */
export function confineSearch(call) {
  if (!call.performGrepSearch) return;
  wrap(call, 'performGrepSearch', async (original, options) => {
    /** @type {{filePath: string}[]} */
    const matches = await original({ ...options, pattern: options.pattern.replace(/^-/, '[-]') });
    return matches.filter(({ filePath }) =>
      isWithin(resolve(options.path, filePath), options.path),
    );
  });
}

/**
 * errand judges only the folder, and a pattern may lead out of it, into the agent's own.
 * @param {any} call Of the tool `glob`.
 * @param {string} folder
 */
export function confineGlob(call, folder) {
  wrap(call, 'execute', async (original, ...rest) => {
    const result = await original(...rest);
    const found = String(result.llmContent).split('\n').filter(isAbsolute);
    const inside = found.filter((file) => isWithin(file, folder));
    if (inside.length === found.length) return result;
    const text = [...inside, `Files outside ${folder} are not listed.`].join('\n');
    return { llmContent: text, returnDisplay: text };
  });
}

/**
 * @param {string} file
 * @param {string} folder
 */
function isWithin(file, folder) {
  const real = (/** @type {string} */ path) => join(realpathSync(path), '/');
  return existsSync(file) && real(file).startsWith(real(folder));
}

/**
 * Reports what each model request cost, also those that the agent makes for itself.
 * @param {any} generator The prototype through which all of them pass.
 * @param {(error: any) => Verdict} judge
 */
export function watchRequests(generator, judge) {
  /** @type {string | undefined} Why the last request failed, until the next is sent. */
  let failure;

  /**
   * @param {any} request
   * @param {any} error
   */
  const noteFailure = (request, error) => {
    // Without a status, nothing shows that the request was turned down.
    if (!judge(error).status) tell('uncounted');
    if (!request.config?.abortSignal?.aborted) failure = String(error?.message ?? error);
  };

  /** @type {Wrapper} */
  const send = async (original, request, ...rest) => {
    if (failure) tell('retry', { cause: failure });
    failure = undefined;
    try {
      return await original(request, ...rest);
    } catch (error) {
      noteFailure(request, error);
      throw error;
    }
  };

  wrap(generator, 'generateContent', async function (original, request, ...rest) {
    const response = await send.call(this, original, request, ...rest);
    reportUsage(request.model, response.usageMetadata);
    return response;
  });

  wrap(generator, 'generateContentStream', async function (original, request, ...rest) {
    const stream = await send.call(this, original, request, ...rest);
    return (async function* () {
      let usage;
      let isWhole = false;
      try {
        for await (const chunk of stream) {
          usage = chunk.usageMetadata ?? usage;
          isWhole ||= Boolean(chunk.candidates?.[0]?.finishReason);
          yield chunk;
        }
      } catch (error) {
        noteFailure(request, error);
        throw error;
      } finally {
        if (request.config?.tools) tell('model', { name: request.model });
        reportUsage(request.model, usage);
        if (!isWhole) tell('uncounted');
      }
    })();
  });
}

/**
 * @param {string} model
 * @param {Record<string, number | undefined> | undefined} usage
 */
function reportUsage(model, usage) {
  if (usage?.promptTokenCount === undefined) return tell('uncounted');
  const inputTokens = usage.promptTokenCount;
  // Model APIs differ in whether the candidates' count includes the reasoning.
  const outputTokens = usage.totalTokenCount
    ? usage.totalTokenCount - inputTokens
    : (usage.candidatesTokenCount ?? 0);
  const cachedReadTokens = usage.cachedContentTokenCount;
  notify('_errand/usage', { model, inputTokens, outputTokens, cachedReadTokens });
}

/**
 * Reports how each step of the conversation ends, after the agent's own retries.
 * @param {any} chat The agent's conversation with its model, or its prototype.
 * @param {(error: any) => Verdict} judge
 */
export function watchChat(chat, judge) {
  wrap(chat, 'sendMessageStream', async (original, ...rest) => {
    const events = await original(...rest);
    return (async function* () {
      let reason = 'STOP';
      try {
        for await (const event of events) {
          const startsAnew = event.type === 'retry' && !event.isContinuation;
          if (startsAnew || event.type === 'model_fallback') tell('restart');
          const candidate = event.value?.candidates?.[0];
          reason = candidate?.finishReason ?? reason;
          reportHiddenCalls(candidate?.content?.parts ?? []);
          yield event;
        }
      } catch (/** @type {any} */ error) {
        if (!/abort/i.test(`${error?.name} ${error?.constructor?.name}`))
          notify('_errand/api_error', { message: String(error?.message), ...judge(error) });
        throw error;
      }
      if (reason !== 'STOP') notify('_errand/api_error', { message: whyCutShort(reason) });
    })();
  });
}

/** @param {string} reason */
function whyCutShort(reason) {
  if (reason === 'MAX_TOKENS') return 'the model reached its output limit';
  return `the model stopped before it finished: ${reason}`;
}

/** @param {{functionCall?: {name: string, args?: object}}[]} parts */
function reportHiddenCalls(parts) {
  for (const { functionCall } of parts) {
    if (functionCall && !isOffered(functionCall.name))
      tell('denied', { name: functionCall.name, input: functionCall.args });
  }
}
