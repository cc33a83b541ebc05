// Holds OpenCode to a task's tools, and reports each response's usage to errand.

/** @type {{Glob: new (pattern: string) => {match(text: string): boolean}}} */
const Bun = Reflect.get(globalThis, 'Bun');

/** @typedef {Record<string, string | Record<string, string>>} Permissions Later rules win. */

const LONGEST_RETRY_WAIT_MS = 60_000;

/**
 * The rules for one permission: `action` wherever the user's own rules do not deny.
 * @param {string} name
 * @param {string} action
 * @param {Permissions[]} own
 */
function rulesFor(name, action, own) {
  const rules = new Map([['*', action]]);
  for (const [names, entry] of own.flatMap(Object.entries)) {
    if (!new Bun.Glob(names).match(name)) continue;
    for (const [pattern, verdict] of Object.entries(
      typeof entry === 'string' ? { '*': entry } : entry,
    )) {
      // A file's pattern is relative to the project, which is not where OpenCode started.
      const isRelative = ['read', 'edit'].includes(name) && !pattern.startsWith('*');
      for (const each of isRelative ? [pattern, `*/${pattern}`] : [pattern]) {
        rules.delete(each);
        rules.set(each, verdict === 'deny' ? 'deny' : action);
      }
    }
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
    const own = [config.permission ?? {}, config.agent.build?.permission ?? {}];
    /** @type {Permissions} */
    const permission = {
      '*': 'deny',
      external_directory: rulesFor('external_directory', 'ask', own),
    };
    for (const tool of process.env.ERRAND_TOOLS?.match(/\w+/g) ?? []) {
      permission[tool] = rulesFor(tool, tool === 'bash' ? 'ask' : 'allow', own);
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

  // The first report can overtake the failed response's text, which would then stay in the answer.
  async 'chat.params'() {
    for (const message of retries.splice(0)) tell('_errand/api_error', { message });
  },

  /** @param {{event: {type: string, properties?: Record<string, any>}}} input */
  async event({ event }) {
    const { sessionID, part, error, status } = event.properties ?? {};
    if (event.type === 'session.error' && error?.name === 'APIError') {
      tell('_errand/api_error', { status: error.data.statusCode, message: error.data.message });
    } else if (status?.type === 'retry') {
      tell('_errand/api_error', { message: status.message });
      retries.push(status.message);
      // OpenCode would sit out a plan's limit in silence, for hours.
      if (status.next - Date.now() > LONGEST_RETRY_WAIT_MS)
        await client.session.abort({ path: { id: sessionID } });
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
