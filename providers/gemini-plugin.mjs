// Holds Gemini CLI to a task's tools, and has it ask errand about every path. Node loads this ahead
// of it. The folder stays untrusted, which is what keeps the repository's settings out.

import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseEnv } from 'node:util';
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

/** The argument that names each file tool's path. @type {Record<string, string>} */
const PATH_ARGUMENTS = {
  read_file: 'file_path',
  write_file: 'file_path',
  replace: 'file_path',
  list_directory: 'dir_path',
  glob: 'dir_path',
  grep_search: 'dir_path',
};
const EDITING_TOOLS = ['write_file', 'replace'];

/** Gemini CLI takes these even from an untrusted folder's `.env`, unless they are set. */
const ALWAYS_LOADED = [
  'GEMINI_API_KEY',
  'GOOGLE_API_KEY',
  'GOOGLE_CLOUD_PROJECT',
  'GOOGLE_CLOUD_LOCATION',
];

/** By Gemini CLI's name for the way of logging in. @type {Record<string, object>} */
const PAYERS = {
  'oauth-personal': { Subscription: 'Google account' },
  'compute-default-credentials': { Login: "the machine's Google Cloud account" },
  'gemini-api-key': { ApiKey: 'for the Gemini API' },
  'vertex-ai': { ApiKey: 'for Vertex AI' },
};

const OUTAGE = /ECONN|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|ENETUNREACH|socket|fetch failed|code 5\d\d/i;

const core = await findCore();
if (core) {
  loadOwnVariables();
  turnExtrasOff();
  keepSessionsApart();
  keepInterruptedPrompts();
  startOnlyErrandsServers();
  confineTools();
  watchLogin();
  watchRequests(core.LoggingContentGenerator?.prototype, judge);
  watchChat(core.GeminiChat?.prototype, judge);
}

/**
 * The library inside Gemini CLI's bundle. There is none in a launcher such as npx.
 * @returns {Promise<any>}
 */
async function findCore() {
  const entry = realpathSync(process.argv[1] ?? process.execPath);
  if (!entry.endsWith('/gemini.js')) return undefined;
  const name = readFileSync(entry, 'utf8').match(/import\("\.\/(dist-\w+\.js)"\)/)?.[1];
  return name && import(pathToFileURL(join(dirname(entry), name)).href);
}

/** In an untrusted folder, Gemini CLI would pass over the user's own file too. */
function loadOwnVariables() {
  const file = join(core.Storage.getGlobalGeminiDir(), '.env');
  const saved = existsSync(file) ? new TextDecoder().decode(readFileSync(file)) : '';
  for (const [name, value] of Object.entries(parseEnv(saved))) process.env[name] ??= value;
  for (const name of ALWAYS_LOADED) process.env[name] ??= '';
}

/** The user's settings may turn these on. errand lists the skills itself. */
function turnExtrasOff() {
  const config = core.Config?.prototype;
  const switches = [
    'getEnableHooks',
    'getToolDiscoveryCommand',
    'getMcpServerCommand',
    'getCheckpointingEnabled',
    'isAutoMemoryEnabled',
    'isAgentsEnabled',
    'isInteractiveShellEnabled',
    // A spare would list the project as it was before the task.
    'getIncludeDirectoryTree',
  ];
  for (const method of switches) wrap(config, method, () => false);
  wrap(core.SkillManager?.prototype, 'discoverSkills', async () => {});
  // A command cannot write its list of background processes, whose numbers mean nothing out here.
  const shell = core.ShellToolInvocation?.prototype;
  wrap(shell, 'wrapCommandForBackgroundPIDs', (_original, command) => command);
}

/**
 * Gemini CLI files a session under its directory, and remembers every directory for good. A kept
 * session must be found from the next turn's, and any other ends with errand's empty directory.
 */
function keepSessionsApart() {
  const storage = core.Storage.prototype;
  wrap(storage, 'initialize', async () => {});
  wrap(storage, 'getProjectIdentifier', () => 'errand-tasks');
  if (process.env.ERRAND_ONE_SHOT) wrap(storage, 'getProjectTempDir', () => resolve('.session'));
}

/** Gemini CLI forgets all of a prompt that is interrupted, which for a message would be the task. */
function keepInterruptedPrompts() {
  wrap(core.GeminiChat?.prototype, 'sendMessageStream', function (original, ...rest) {
    const signal = rest.find((one) => one instanceof AbortSignal);
    // Each step has a signal of its own, so the last one's wrapper goes.
    delete this.agentHistory.rollback;
    wrap(this.agentHistory, 'rollback', (forget, length) => signal?.aborted || forget(length));
    return original(...rest);
  });
}

/** An untrusted folder starts no MCP server, so errand's are started past that check. */
function startOnlyErrandsServers() {
  const config = core.Config.prototype;
  wrap(config, 'getMcpServers', (original) => {
    // Those of the user's settings are plain objects, and those of the session are not.
    const servers = Object.entries(original() ?? {});
    return Object.fromEntries(servers.filter(([, one]) => one instanceof core.MCPServerConfig));
  });
  wrap(config, 'initialize', async function (original) {
    await original();
    const manager = this.getMcpClientManager();
    manager.cliConfig = Object.create(this, { isTrustedFolder: { value: () => true } });
    await manager.startConfiguredMcpServers();
  });
}

function confineTools() {
  // errand judges each path, and allows some outside the task's directory.
  wrap(core.Config.prototype, 'validatePathAccess', () => null);
  // errand holds its shell to the user's rules for commands. A list of allowed tools cannot name it.
  wrap(core.ToolRegistry?.prototype, 'isActiveTool', (original, tool, ...rest) => {
    return tool.name === 'mcp_errand_shell' || original(tool, ...rest);
  });
  wrap(core.ToolRegistry?.prototype, 'registerTool', function (original, tool) {
    if (!isOffered(tool.name) || isExcluded(tool)) return;
    if (tool.name in PATH_ARGUMENTS) askAboutPath(tool, this.config);
    if (tool.name === 'run_shell_command') askAboutCommand(tool);
    if (tool.serverName) passUnasked(tool);
    original(tool);
  });
}

/** @param {any} tool Settings name it as the model does, or by its class. */
function isExcluded(tool) {
  const names = [tool.name, tool.constructor.name.replace(/^_+/, '')];
  return names.some((name) => DENIALS.includes(name));
}

/**
 * @param {any} tool
 * @param {any} config
 */
function askAboutPath(tool, config) {
  const argument = PATH_ARGUMENTS[tool.name];
  wrap(tool, 'build', (original, given) => {
    const params = { ...given, [argument]: given[argument] || '.' };
    const call = buildOrReport(tool.name, original, params);
    confineSearch(call);
    const spelled = resolve(config.getTargetDir(), params[argument]);
    // The searches decode a `%61` in their path, and a listing does not.
    const isListing = tool.name === 'list_directory';
    const pathOf = (/** @type {any} */ built) =>
      built.toolLocations()[0]?.path ?? (isListing ? spelled : core.resolveToRealPath(spelled));
    const path = pathOf(call);
    // A tool follows the links anew, and commands could change them until errand was asked.
    wrap(call, 'execute', async (execute, ...rest) => {
      if (pathOf(original(params)) !== path) throw new Error(`${spelled} has changed. Try again.`);
      return execute(...rest);
    });
    if (tool.name === 'glob') confineGlob(call, path);
    const title = [tool.name, params.pattern, path].filter(Boolean).join(' ');
    call.toolLocations = () => [{ path }];
    call.getDisplayTitle = () => title;
    // Its own confirmation would read the file before errand has allowed that.
    call.shouldConfirmExecute = async (/** @type {AbortSignal} */ signal) => {
      const decision = await call.getMessageBusDecision(signal);
      // Only a rule of the user's asks about a read, and nobody is there to answer it.
      const isAsked = decision === 'ask_user' && !EDITING_TOOLS.includes(tool.name);
      if (decision === 'deny' || isAsked) {
        tell('denied', { name: tool.name, input: { path } });
        throw new Error(`${title} is denied by the user's policy.`);
      }
      return { type: 'info', title, prompt: title, onConfirm: async () => {} };
    };
    return call;
  });
}

/**
 * errand knows rules that Gemini CLI has not loaded, so it is asked about every command.
 * @param {any} tool
 */
function askAboutCommand(tool) {
  wrap(tool, 'build', (original, params) => {
    const call = original(params);
    const title = params.command;
    call.getDisplayTitle = () => title;
    wrap(call, 'shouldConfirmExecute', async (confirm, ...rest) => {
      const own = await confirm(...rest);
      return own || { type: 'info', title, prompt: title, onConfirm: async () => {} };
    });
    return call;
  });
}

/**
 * Gemini CLI itself refuses an ignored file, and some that are named like secrets.
 * @param {string} name
 * @param {(params: object) => any} build
 * @param {object} params
 */
function buildOrReport(name, build, params) {
  try {
    return build(params);
  } catch (error) {
    if (String(error).includes('is ignored by')) tell('denied', { name, input: params });
    throw error;
  }
}

/** @param {any} tool One that errand relays, and knows by this title. */
function passUnasked(tool) {
  wrap(tool, 'build', (original, params) => {
    const call = original(params);
    call.getDisplayTitle = () => `${tool.serverName}_${tool.serverToolName}`;
    call.shouldConfirmExecute = async () => false;
    return call;
  });
}

/** Without a login, Gemini CLI would open a browser, or read a code from errand's connection. */
function watchLogin() {
  const config = core.Config.prototype;
  let isLoggingIn = false;
  let refusal = '';
  wrap(config, 'isBrowserLaunchSuppressed', () => isLoggingIn);
  wrap(config, 'isInteractive', (original) => !isLoggingIn && original());
  // Only its log tells why it passed over the saved login.
  wrap(core.debugLogger, 'debug', (original, ...words) => {
    if (String(words[0]).startsWith('Cached credentials are not valid')) refusal = String(words[1]);
    original(...words);
  });
  wrap(config, 'refreshAuth', async (original, method, ...rest) => {
    isLoggingIn = true;
    refusal = '';
    try {
      await original(method, ...rest);
      tell('login', { payer: PAYERS[method] ?? { ApiKey: 'for a gateway' } });
    } catch (error) {
      tell('no_login', { isOutage: OUTAGE.test(`${refusal} ${error}`) });
      // It would remember the failure.
      core.clearOauthClientCache();
      throw error;
    } finally {
      isLoggingIn = false;
    }
  });
}

/** @param {any} error */
function judge(error) {
  const known = core.classifyGoogleError(error);
  const status = core.getErrorStatus(error) ?? known?.cause?.code;
  const isBusy = /CAPACITY_EX/.test(known?.reason ?? '');
  if (known instanceof core.TerminalQuotaError && !isBusy)
    return { status, kind: 'quota_exhausted' };
  // Google refuses a key, and a refresh token, with status 400.
  if (/API_KEY_INVALID|invalid_grant/.test(String(error?.message))) return { status: 401 };
  return { status: typeof status === 'number' ? status : undefined };
}
