// Every call into DSH: what the host is, and agents that run under our limits.

import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import { messageOf } from './errors.mjs';
import { realPath } from './paths.mjs';
import { denialOf } from './tool-policy.mjs';
import { failure, outcomeOf, TurnObserver } from './turn.mjs';

/** @import { Agent, AgentSetup, Context, SessionEvent } from './dsh-api.js' */
/** @import { Outcome, TaskEvent } from './turn.mjs' */
/** @typedef {ReturnType<typeof describeHost>} Host */
/**
 * @typedef {object} AgentPlan
 * @property {Record<string, 'none' | 'login' | 'read' | 'write'>} [places] What the file tools may do under
 *   each path, where the deepest decides. Without it, they keep to `cwd`.
 * @property {string} cwd
 * @property {string} [preset] A headless DSH has none: its tools are global.
 * @property {string[]} tools
 * @property {string} [model]
 * @property {string} [effort]
 * @property {string} permissionMode
 * @property {{id: string, seed?: readonly SessionEvent[]}} [origin]
 *   A stored session to resume or, with the part of its log to copy, to fork.
 */
/**
 * @typedef {object} DelegatedAgent
 * @property {string} id
 * @property {(prompt: string, emit: (event: TaskEvent) => void) => Promise<Outcome>} run
 *   Resolves once the agent and its tools are idle. It never rejects.
 * @property {() => void} cancel
 * @property {() => Promise<void>} dispose
 */

/** For a `user` source, DSH buys a title and expands `/skill` and session references. */
const PROMPT_SOURCE = { kind: 'plugin', plugin: 'errand-dsh-host' };

/** DSH loads these from the directory and its parents, following links, without any tool call. */
const DIRECTORY_CONTEXT = ['agent-instructions', 'skill-catalog'];

/**
 * @param {Context} ctx
 * @param {AgentPlan} plan
 * @returns {Promise<DelegatedAgent>}
 */
export async function startAgent(ctx, plan) {
  const { cwd, preset, tools, model, effort, permissionMode, origin } = plan;
  const resumed = origin?.seed ? undefined : origin?.id;
  const id = resumed ?? `session-${randomUUID()}`;
  /** @type {TurnObserver | undefined} Set while a task runs. */
  let turn;

  if (preset) await ctx.agentPresets.resolve(preset);
  const selection = ctx.agentDefaultModel.currentSelection();
  // A saved effort belongs to the saved model, and another may not have it.
  const isSavedModel = !model || model === selection.model;
  const reasoningEffort = effort ?? (isSavedModel ? selection.reasoningEffort : undefined);
  /** @type {AgentSetup} */
  const options = {
    agentOptions: { provider: selection.provider, model: model ?? selection.model },
    async setup(scope) {
      scope.tools.guard((call) => {
        const reason = denialOf(call, plan);
        if (reason) turn?.denied(call, reason);
        return reason;
      });
      scope.on('session/event', (session, event) => {
        if (session.id === id) turn?.observe(event);
      });
      scope.on(
        'agent/pre-step',
        async (_step, next) => {
          // A background job that ends would wake the agent, with no deadline and no one watching.
          if (!turn) return { kind: 'reject' };
          const step = await next();
          if (step.kind === 'reject') return step;
          const messages = step.messages.filter((m) => !DIRECTORY_CONTEXT.includes(m.source.kind));
          return { ...step, messages };
        },
        { prepend: true },
      );
      if (reasoningEffort) {
        scope.on('agent/request', async (_step, next) => ({ ...(await next()), reasoningEffort }));
      }
      if (preset) await ctx.agentPresets.mount(scope, preset);
    },
  };
  const lineage = origin?.seed && { parentSession: origin.id, seedLength: origin.seed.length };
  const meta = { cwd, agentPreset: preset, ...lineage };
  const handle = await (resumed
    ? ctx.agents.resume({ ...options, resumeSessionId: id })
    : ctx.agents.create({ ...options, sessionId: id, meta, seed: origin?.seed }));

  const { agent } = handle;
  try {
    showOnly(agent, tools);
    ctx.permissionPresets.set(agent.session, permissionMode);
    // Nobody is there to answer, so a request for approval would wait until the deadline.
    ctx.approval.setPolicy(agent, 'never');
  } catch (error) {
    await handle.dispose();
    throw error;
  }

  return {
    id,
    async run(prompt, emit) {
      turn = new TurnObserver(emit);
      try {
        const { session } = agent;
        const start = session.seq;
        const content = [{ type: 'text', text: prompt }];
        agent.followup({ id: randomUUID(), role: 'user', content, source: PROMPT_SOURCE });
        await agent.whenIdle();
        // DSH 0.2 has `snapshotEvents` where earlier releases have `events`.
        return outcomeOf(session.snapshotEvents?.(start) ?? session.events.slice(start));
      } catch (error) {
        return failure('RUNTIME_FAILURE', messageOf(error));
      } finally {
        turn = undefined;
      }
    },
    cancel: () => agent.cancel({ kind: 'user' }),
    dispose: () => handle.dispose(),
  };
}

/**
 * Hides from the model the tools that the guard would deny.
 * @param {Agent} agent
 * @param {string[]} tools
 */
function showOnly(agent, tools) {
  const scope = agent.ctx;
  // In code mode the model is offered `run_code` instead of the tools themselves.
  scope.tools.presentAs('native');
  // `restrict` throws on a name that the preset does not have.
  scope.tools.restrict({ allow: tools.filter((name) => scope.tools.get(name, agent)) });
  // It also spares tools that other plugins register on the agent itself.
  scope.on(
    'system-prompt/assemble',
    async (_assembly, _context, next) => {
      const assembly = await next();
      return { ...assembly, tools: assembly.tools.filter(({ name }) => tools.includes(name)) };
    },
    { prepend: true },
  );
}

export function describeHost() {
  const desktopVersion = versionOf('@deepseek-ai/dsh-agent');
  const cordisVersion = versionOf('@deepseek-ai/cordis');
  return { adapter: `dsh-v${desktopVersion}`, desktopVersion, cordisVersion };
}

/** @param {Context} ctx */
export async function describeModels(ctx) {
  const { provider, model } = ctx.agentDefaultModel.currentSelection();
  // The list is advice, so a provider that cannot give one must not fail the call.
  const models = await ctx.llm.listModels(provider).catch(() => []);
  return { defaultModel: model, models: models.map(({ id, name }) => ({ id, name })) };
}

/**
 * Says where the default provider's key comes from, without reading the key.
 * @param {Context} ctx
 * @returns {Promise<{name: string, configured: boolean, source?: string} | undefined>}
 *   Nothing for a provider that names no key.
 */
export async function describeKey(ctx) {
  const { provider } = ctx.agentDefaultModel.currentSelection();
  const entry = ctx.llm.listConfigurableProviders().find((known) => known.provider === provider);
  if (!entry) return undefined;
  let profile = ctx.settings.get(entry.settingsNs);
  for (const key of entry.settingsPath) profile = profile?.[key];
  const name = profile?.apiKeyEnv;
  return name ? { name, ...(await ctx.credentials.describe(name)) } : undefined;
}

/**
 * @param {string} name A package of the host, which this file's own location cannot resolve.
 * @returns {string}
 */
function versionOf(name) {
  try {
    return createRequire(realPath(process.argv[1]) ?? '')(`${name}/package.json`).version;
  } catch {
    return 'unknown';
  }
}
