// Holds OpenCode to a task's tools, reports each response's usage to errand, and has several
// OpenCodes renew a login one at a time.

import { mkdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** @type {{Glob: new (pattern: string) => {match(text: string): boolean}}} */
const Bun = Reflect.get(globalThis, 'Bun');

/** @typedef {Record<string, string | Record<string, string>>} Permissions Later rules win. */
/** @typedef {{permission: string, pattern: string, action: string}} Rule */

const LONGEST_RETRY_WAIT_MS = 60_000;
/** OpenCode's own pause before a retry starts here, and doubles. */
const FIRST_BACKOFF_MS = 2000;
/** The reasons that OpenCode gives for a retry when a plan is used up. It gives no HTTP status. */
const USED_UP_REASONS = ['free_tier_limit', 'account_rate_limit'];

/** errand writes it beside this file. */
// @ts-expect-error OpenCode loads this file as a module, which its ending does not tell TypeScript.
const REPOSITORY_RULES = new URL('repository-rules.json', import.meta.url);

const DATA = join(process.env.XDG_DATA_HOME ?? join(homedir(), '.local/share'), 'opencode');
/** The manifest names it too, so that errand stops no OpenCode that holds it. */
const RENEWAL_LOCK = join(DATA, 'errand-renewal.lock');
const RENEWAL_LIMIT_MS = 35_000;
const RENEWAL_POLL_MS = 20;

let holdsRenewalLock = false;

/** @param {string} provider */
function needsRenewal(provider) {
  try {
    const login = JSON.parse(readFileSync(join(DATA, 'auth.json'), 'utf8'))[provider];
    // A login that never expires has zero there.
    return login?.type === 'oauth' && login.expires > 0 && login.expires < Date.now();
  } catch (error) {
    // Another OpenCode is in the middle of writing the file.
    return error instanceof SyntaxError;
  }
}

function takeRenewalLock() {
  const held = statSync(RENEWAL_LOCK, { throwIfNoEntry: false });
  if (held && Date.now() - held.mtimeMs > RENEWAL_LIMIT_MS)
    rmSync(RENEWAL_LOCK, { recursive: true, force: true });
  try {
    mkdirSync(RENEWAL_LOCK);
    holdsRenewalLock = true;
  } catch {
    // Another OpenCode is renewing.
  }
}

function releaseRenewalLock() {
  if (holdsRenewalLock) rmSync(RENEWAL_LOCK, { recursive: true, force: true });
  holdsRenewalLock = false;
}

/**
 * Returns once the login is fresh, or the next request is the only one that will renew it.
 * @param {string} provider
 */
async function awaitTurnToRenew(provider) {
  const giveUp = Date.now() + 2 * RENEWAL_LIMIT_MS;
  const isDue = () => needsRenewal(provider) && Date.now() < giveUp;
  while (isDue() && !holdsRenewalLock) {
    takeRenewalLock();
    if (!holdsRenewalLock) await sleep(RENEWAL_POLL_MS);
  }
  // The request goes on meanwhile.
  void (async () => {
    while (holdsRenewalLock && isDue()) await sleep(RENEWAL_POLL_MS);
    releaseRenewalLock();
  })();
}

/**
 * Whether the vendor has asked for a long wait, and not OpenCode's own backoff.
 * @param {{attempt: number, next: number}} retry
 */
function isLongWait({ attempt, next }) {
  return next - Date.now() > Math.max(LONGEST_RETRY_WAIT_MS, FIRST_BACKOFF_MS * 2 ** attempt);
}

/**
 * @param {Permissions} permissions
 * @returns {Rule[]}
 */
function listed(permissions) {
  return Object.entries(permissions).flatMap(([permission, entry]) =>
    Object.entries(typeof entry === 'string' ? { '*': entry } : entry).map(([pattern, action]) => ({
      permission,
      pattern,
      action,
    })),
  );
}

/**
 * What one source says of a permission, from its first denial on.
 * @param {string} name
 * @param {Rule[]} source
 * @returns {{pattern: string, denies: boolean}[]}
 */
function verdictsFor(name, source) {
  const isAboutFiles = ['read', 'edit'].includes(name);
  const verdicts = [];
  for (const { permission, pattern, action } of source) {
    if (!new Bun.Glob(permission).match(name)) continue;
    // Nobody is there to answer a question about some of the files.
    const denies = action === 'deny' || (action === 'ask' && isAboutFiles && pattern !== '*');
    if (!denies && verdicts.length === 0) continue;
    verdicts.push({ pattern, denies });
    // A file's pattern is relative to the project, which is not where OpenCode started.
    if (isAboutFiles && !pattern.startsWith('*'))
      verdicts.push({ pattern: `*/${pattern}`, denies });
  }
  return verdicts;
}

/**
 * The rules for one permission: `action` wherever no source denies. They make one list, in which an
 * exception undoes all that comes before it. So only one source keeps its exceptions, and goes first.
 * @param {string} name
 * @param {string} action
 * @param {Rule[][]} sources
 */
function rulesFor(name, action, sources) {
  const lists = sources.map((source) => verdictsFor(name, source));
  const first = lists.find((list) => list.some(({ denies }) => !denies)) ?? [];
  const others = lists.filter((list) => list !== first).flat();
  const rules = new Map([['*', action]]);
  for (const { pattern, denies } of [...first, ...others.filter(({ denies }) => denies)]) {
    rules.delete(pattern);
    rules.set(pattern, denies ? 'deny' : action);
  }
  return Object.fromEntries(rules);
}

/**
 * @param {string} method
 * @param {object} params
 */
function tell(method, params) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', method, params })}\n`);
}

/** @type {string[]} Why a request failed, until it is sent again. */
const retries = [];

/** @param {{client: any}} host */
export const Errand = async ({ client }) => ({
  /** @param {{mcp?: object, permission?: Permissions, agent: Record<string, {permission?: Permissions, disable?: boolean}>}} config */
  async config(config) {
    config.mcp = {};
    const own = [config.permission ?? {}, config.agent.build?.permission ?? {}].flatMap(listed);
    /** @type {Rule[][]} One list for each of the repository's files. */
    const ofRepository = JSON.parse(readFileSync(REPOSITORY_RULES, 'utf8'));
    /** @type {Permissions} */
    const permission = {
      '*': 'deny',
      external_directory: rulesFor('external_directory', 'ask', [own]),
    };
    const sources = [own, ...ofRepository];
    for (const tool of process.env.ERRAND_TOOLS?.match(/\w+/g) ?? []) {
      permission[tool] = rulesFor(tool, tool === 'bash' ? 'ask' : 'allow', sources);
    }
    if (process.env.ERRAND_WEB_SEARCH) {
      // This permission takes no patterns. With some, OpenCode would drop the user's choice of model.
      const verdicts = Object.values(rulesFor('websearch', 'allow', sources));
      permission.websearch = verdicts.includes('deny') ? 'deny' : 'allow';
    }
    // The tools of the MCP servers that errand relays.
    permission['errand_*'] = 'allow';
    config.agent.errand.permission = permission;
    // A resumed session would go back to the agent of its last turn, with that one's tools.
    for (const name of ['build', 'plan', 'general', 'explore', ...Object.keys(config.agent)]) {
      if (!['errand', 'compaction', 'summary'].includes(name))
        config.agent[name] = { disable: true };
    }
  },

  /** @param {{model: {providerID: string}}} request */
  async 'chat.params'({ model }) {
    // The first report can overtake the failed response's text, which would then stay in the answer.
    for (const message of retries.splice(0)) tell('_errand/api_error', { message });
    await awaitTurnToRenew(model.providerID);
  },

  /** @param {{event: {type: string, properties?: Record<string, any>}}} input */
  async event({ event }) {
    const { sessionID, part, error, status } = event.properties ?? {};
    if (event.type === 'session.error') {
      // A renewal goes on when its turn is cancelled.
      if (error?.name !== 'MessageAbortedError') releaseRenewalLock();
      if (error?.name === 'APIError')
        tell('_errand/api_error', { status: error.data.statusCode, message: error.data.message });
    } else if (status?.type === 'retry' && isLongWait(status)) {
      // OpenCode would sit that out in silence, for hours.
      const isUsedUp = USED_UP_REASONS.includes(status.action?.reason);
      const kind = isUsedUp ? 'quota_exhausted' : 'rate_limited';
      tell('_errand/api_error', { kind, message: status.message });
      await client.session.abort({ path: { id: sessionID } });
    } else if (status?.type === 'retry') {
      tell('_errand/api_error', { message: status.message, willRetry: true });
      retries.push(status.message);
    } else if (part?.type === 'step-finish') {
      const { input, output, reasoning, cache } = part.tokens;
      tell('_errand/usage', {
        inputTokens: input + cache.read + cache.write,
        outputTokens: output + reasoning,
        cachedReadTokens: cache.read,
        // Zero stands for a price that OpenCode does not know.
        usd: part.cost || null,
      });
      // OpenCode would call this the end of the turn.
      if (part.reason === 'length')
        tell('_errand/api_error', { message: 'the model reached its output limit' });
    }
  },
});
