// The part of DSH's plugin API that this plugin uses. Types only: it is not installed.

export interface Context {
  effect(start: () => () => Promise<void>): void;
  get(name: 'loader'): { await(): Promise<void> } | undefined;
  get(name: 'sessionPersistence'): SessionStore | undefined;
  inject(services: string[], start: (ctx: Context) => void): void;
  on<Name extends keyof Events>(
    name: Name,
    listener: Events[Name],
    options?: { prepend: boolean },
  ): void;
  agents: {
    create(
      options: AgentSetup & {
        sessionId: string;
        meta: { cwd: string; agentPreset?: string; parentSession?: string; seedLength?: number };
        seed?: readonly SessionEvent[];
      },
    ): Promise<AgentHandle>;
    get(sessionId: string): Agent | undefined;
    resume(options: AgentSetup & { resumeSessionId: string }): Promise<AgentHandle>;
  };
  agentDefaultModel: { currentSelection(): ModelSelection };
  agentPresets: {
    resolve(id: string): Promise<unknown>;
    mount(scope: Context, id: string): Promise<unknown>;
  };
  approval: { setPolicy(agent: Agent, policy: 'never'): void };
  credentials: { describe(name: string): Promise<{ configured: boolean; source?: string }> };
  llm: {
    listConfigurableProviders(): { provider: string; settingsNs: string; settingsPath: string[] }[];
    listModels(provider: string): Promise<{ id: string; name: string }[]>;
  };
  permissionPresets: { set(session: Session, preset: string): void };
  settings: { get(namespace: string): Settings | undefined };
  tools: {
    get(name: string, agent?: Agent): object | undefined;
    register(tool: { output: ToolOutput; execute(args: unknown): Promise<string> }): void;
    guard(denial: (call: ToolCall) => string | undefined): void;
    presentAs(mode: 'native'): void;
    restrict(filter: { allow: string[] }): void;
  };
}

export interface ToolOutput {
  schema: object;
  render(args: unknown, value: string): { type: 'text'; text: string }[];
}

interface Events {
  'agent/pre-step'(step: unknown, next: () => Promise<StepDecision>): Promise<StepDecision>;
  'agent/request'(step: unknown, next: () => Promise<ModelSelection>): Promise<ModelSelection>;
  'session/event'(session: Session, event: SessionEvent): void;
  'tools/pre-execute'(call: ToolCall, next: () => Promise<object>): Promise<object>;
  'system-prompt/assemble'(
    assembly: Assembly,
    context: unknown,
    next: () => Promise<Assembly>,
  ): Promise<Assembly>;
}

export interface Agent {
  ctx: Context;
  session: Session;
  followup(message: UserMessage): void;
  whenIdle(): Promise<void>;
  cancel(cause: { kind: 'user' }): void;
}

interface Session {
  id: string;
  seq: number;
  events: readonly SessionEvent[];
  snapshotEvents?(from: number): readonly SessionEvent[];
}

interface SessionStore {
  list(): Promise<SessionHeader[]>;
  inspect(id: string): Promise<{ meta: SessionHeader; events: readonly SessionEvent[] }>;
}

interface SessionEvents {
  'session/title': { title: string };
  'user/message': UserMessage;
  'step/start': unknown;
  'step/end': unknown;
  'llm/retry': { failure: { message: string } };
  'llm/retry-started': unknown;
  'assistant/chunk': { chunk: { type: string; text: string } };
  'assistant/message': {
    message: { content: Block[]; source: { model: string } };
    usage?: TokenUsage;
  };
  'compaction/summary': { model: string; usage?: TokenUsage };
  'tool/result': {
    message: { content: { toolCallId: string; content: Block[]; isError?: boolean }[] };
  };
  'turn/end': { reason: { kind: string; error?: { code: string; message: string } } };
}

export type SessionEvent = {
  [Type in keyof SessionEvents]: { type: Type; time: number; data: SessionEvents[Type] };
}[keyof SessionEvents];

export type Block = { type: string; text?: string; id?: string; name?: string; arguments?: string };
export type ToolCall = { callId: string; name: string; arguments: unknown };
export type TokenUsage = {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
};

type AgentHandle = { agent: Agent; dispose(): Promise<void> };
export type AgentSetup = { agentOptions: ModelSelection; setup(scope: Context): Promise<void> };
type Assembly = { tools: { name: string }[] };
type ModelSelection = { provider: string; model: string; reasoningEffort?: string };
type SessionHeader = { id: string; cwd?: string; origin?: 'subagent' };
type Settings = { apiKeyEnv?: string } & { [key: string]: Settings | undefined };
type StepDecision = { kind: 'reject' } | { kind: 'enter'; messages: UserMessage[] };
type UserMessage = {
  id: string;
  role: 'user';
  content: Block[];
  source: { kind: string; plugin?: string };
};
