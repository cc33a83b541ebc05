// Holds Qwen Code to a task's tools, and has it ask errand about every path. Node loads this ahead
// of it. It starts in an empty directory and in safe mode, which is what keeps settings out.

import { readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import {
  confineGlob,
  confineSearch,
  DENIALS,
  isOffered,
  tell,
  watchChat,
  watchRequests,
  wrap,
} from './plugin-kit.mjs';

const DIRECTORY = process.env.ERRAND_DIRECTORY;
const SEARCHING_TOOLS = ['glob', 'grep_search'];
const REQUEST_METHODS = ['generateContent', 'generateContentStream'];

const CODING_PLAN = /^https:\/\/coding(-intl)?\.dashscope\.aliyuncs\.com\//;
/** Qwen Code's own words for a plan that is used up, and the Coding Plan's. */
const USED_UP = /^Quota exhausted: |\b(hour|week|month) allocated quota exceeded/;

const entry = realpathSync(process.argv[1] ?? process.execPath);
// Its launcher, and npx, load this file too.
if (entry.endsWith('/cli.js')) {
  const chunks = join(dirname(entry), 'chunks');
  const config = (await findClass(chunks, 'chunk-', 'Config'))?.prototype;
  const generator = (await findClass(chunks, 'logging', 'LoggingContentGenerator'))?.prototype;
  confineTools(config);
  turnExtrasOff(config);
  showDirectory(config);
  watchRequests(generator, judge);
  watchLogin(config, generator);
  endAtQuota(generator);
  refuseSuggestions(generator);
  watchMainChat(config);
}

/**
 * The chunks' names differ by release. What is looked for is in one of the largest.
 * @param {string} folder
 * @param {string} start Of the file's name.
 * @param {string} name
 */
async function findClass(folder, start, name) {
  const names = readdirSync(folder).filter((one) => one.startsWith(start));
  const files = names.map((one) => join(folder, one)).map((path) => ({ path, ...statSync(path) }));
  files.sort((one, other) => other.size - one.size);
  const file = files.find(({ path }) => readFileSync(path).includes(`\nvar ${name} = class`));
  return file && (await import(pathToFileURL(file.path).href))[name];
}

/** @param {any} config */
function confineTools(config) {
  const confined = new WeakSet();
  wrap(config, 'getPermissionsDeny', (original) => [...original(), ...DENIALS]);
  wrap(config, 'createToolRegistry', async function (original, ...rest) {
    const registry = await original(...rest);
    // A deny rule would do too, but one for `edit` also denies each command that writes.
    wrap(registry, 'isToolAvailable', (isAvailable, name) => isOffered(name) && isAvailable(name));
    // It would keep MCP tools behind a search, which the model does not have.
    wrap(registry, 'isEffectivelyDeferred', () => false);
    wrap(registry, 'getTool', (getTool, name) => {
      const tool = isOffered(name) ? getTool(name) : undefined;
      if (tool && !confined.has(tool)) {
        confined.add(tool);
        if (tool.serverName) passUnasked(tool);
        else askFirst(tool, this.storage.getProjectTempDir());
      }
      return tool;
    });
    return registry;
  });
  // It would send the first prompt before it has the tools of errand's MCP servers.
  wrap(config, 'initialize', async function (original, ...rest) {
    await original(...rest);
    await this.waitForMcpReady();
  });
}

/** @param {any} config */
function turnExtrasOff(config) {
  // It would list its built-in skills, whose tool the model does not have.
  wrap(config, 'getSkillManager', () => null);
  // A terminal that closes ends the server that a command has started.
  wrap(config, 'getShouldUseNodePtyShell', () => false);
  wrap(config, 'getPreventSystemSleepEnabled', () => false);
  // A session that is resumed would go back to its last model, whichever the launch has chosen.
  wrap(config, 'switchModel', async () => {});
}

/**
 * After each turn it would pay the model to guess the user's next prompt.
 * @param {any} generator
 */
function refuseSuggestions(generator) {
  for (const method of REQUEST_METHODS) {
    wrap(generator, method, (original, request, ...rest) => {
      const text = request.contents?.at(-1)?.parts?.[0]?.text;
      if (text?.startsWith('[SUGGESTION MODE')) throw new Error('suggestions are off');
      return original(request, ...rest);
    });
  }
}

/**
 * By itself, Qwen Code reads its own folder without asking, and the key is in there.
 * @param {any} tool
 * @param {string} ownOutputs Where it saves the output that is too long for the model.
 */
function askFirst(tool, ownOutputs) {
  const isSearch = SEARCHING_TOOLS.includes(tool.name);
  wrap(tool, 'build', (original, given) => {
    const call = original(
      isSearch ? { ...given, path: resolve(DIRECTORY ?? '', given.path ?? '') } : given,
    );
    // The tool trims and unescapes the path that it is given, which can lead elsewhere.
    const path = isSearch ? call.params.path : call.params.file_path;
    confineSearch(call);
    if (tool.name === 'glob') confineGlob(call, path);
    if (tool.name === 'run_shell_command') leaveAllToTheShell(call);
    if (isSearch) call.toolLocations = () => [{ path: resolve(path) }];
    wrap(call, 'getDefaultPermission', async (usual, ...rest) => {
      const permission = await usual(...rest);
      const isOwnOutput = tool.name === 'read_file' && resolve(path).startsWith(`${ownOutputs}/`);
      return permission === 'deny' || isOwnOutput ? permission : 'ask';
    });
    // An edit's own confirmation would read the file before errand has allowed that.
    if (path) {
      const details = { type: 'info', title: path, prompt: path, onConfirm: async () => {} };
      call.getConfirmationDetails = async () => details;
    }
    return call;
  });
}

/**
 * Qwen Code would carry out a `sed -i` itself, and follow a commit with git commands of its own.
 * Those would run beside its login, and not in the commands' room.
 * @param {any} call
 */
function leaveAllToTheShell(call) {
  wrap(call, 'getSedEditInfo', () => null);
  wrap(call, 'attachCommitAttribution', async () => null);
  wrap(call, 'bindGhPrCreate', () => {});
}

/** @param {any} tool One that errand relays, and knows by its name in the title. */
function passUnasked(tool) {
  // It would drop the server over a sign of life that arrives together with the call's result.
  wrap(tool.mcpClient, 'onerror', (original, error) => {
    if (!String(error?.message).includes('progress notification')) original(error);
  });
  wrap(tool, 'build', (original, params) => {
    const call = original(params);
    call.getDescription = () => '';
    call.getDefaultPermission = async () => 'allow';
    return call;
  });
}

/**
 * The project's ignore files then hold for the file tools, and commands may start in its folders.
 * @param {any} config
 */
function showDirectory(config) {
  if (!DIRECTORY) return;
  /** @type {object | undefined} */
  let files;
  wrap(config, 'getFileService', function (original) {
    const { customIgnoreFiles } = this.getFileFilteringOptions();
    files ??= new (original().constructor)(DIRECTORY, customIgnoreFiles);
    return files;
  });
  wrap(config, 'initialize', async function (original, ...rest) {
    await original(...rest);
    this.getWorkspaceContext().addDirectory(DIRECTORY);
  });
}

/** @param {{authType?: string, baseUrl?: string}} route */
function payerOf({ authType, baseUrl = '' }) {
  if (authType === 'qwen-oauth') return { Subscription: 'Qwen account' };
  if (CODING_PLAN.test(baseUrl)) return { Subscription: 'Alibaba Cloud Coding Plan' };
  return { ApiKey: `for ${URL.canParse(baseUrl) ? new URL(baseUrl).host : authType}` };
}

/**
 * Each model has a payer of its own, and errand checks only the first. So a task that began on a
 * plan stays on it, whichever fallback or helper model the user's settings name.
 * @param {any} config
 * @param {any} generator
 */
function watchLogin(config, generator) {
  let isOnPlan = false;
  wrap(config, 'refreshAuth', async function (original, ...rest) {
    await original(...rest);
    const payer = payerOf(this.getContentGeneratorConfig());
    isOnPlan ||= 'Subscription' in payer;
    tell('login', { payer, model: this.getModel() });
  });
  for (const method of REQUEST_METHODS) {
    wrap(generator, method, function (original, request, ...rest) {
      if (isOnPlan && 'ApiKey' in payerOf(this.generatorConfig))
        throw new Error(`${request.model} is paid by an API key, and the task began on a plan`);
      return original(request, ...rest);
    });
  }
}

/**
 * Qwen Code would take a plan that is used up for a busy one, and wait for many minutes.
 * @param {any} generator
 */
function endAtQuota(generator) {
  wrap(generator, 'generateContentStream', async (original, ...rest) => {
    try {
      return await original(...rest);
    } catch (/** @type {any} */ error) {
      if (!judge(error).kind) throw error;
      throw new Error(`Quota exhausted: ${error.message.replace(/^429 /, '')}`);
    }
  });
}

/**
 * Its other chats are housekeeping, and their failure is not the task's.
 * @param {any} config
 */
function watchMainChat(config) {
  const watched = new WeakSet();
  wrap(config, 'getLlmClient', (original) => {
    const client = original();
    const chat = client?.isInitialized() && client.getChat();
    if (chat && !watched.has(chat)) {
      watched.add(chat);
      watchChat(chat, judge);
    }
    return client;
  });
}

/** @param {any} error */
function judge(error) {
  const status = typeof error?.status === 'number' ? error.status : undefined;
  return USED_UP.test(error?.message) ? { status: 429, kind: 'quota_exhausted' } : { status };
}
