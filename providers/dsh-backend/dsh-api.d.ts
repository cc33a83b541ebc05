// The part of DSH's plugin API that this plugin uses. Types only: it is not installed.

export interface Context {
  effect(start: () => () => unknown): void;
  inject(services: ['webServer'], use: (scope: Context & { webServer: WebServer }) => void): void;
  get<Name extends keyof Optional>(name: Name): Optional[Name] | undefined;
  on(name: 'session/event', listener: (session: Session, event: SessionEvent) => void): void;
  agentPresets: {
    resolve(id?: string): Promise<{ id: string }>;
    mount(scope: Context, id: string): Promise<unknown>;
  };
  agents: {
    create(options: {
      sessionId: string;
      seed: object[];
      meta: Omit<SessionHeader, 'id'>;
      agentOptions: { provider: string; model: string };
      setup(scope: Context): Promise<void>;
    }): Promise<{ agent: Agent }>;
    get(sessionId: string): Agent | undefined;
  };
  attachments: { readImage(image: Image): Promise<{ data: Uint8Array }> };
  commands: { register(command: Command): void };
  llm: { registerAdapter(routes: string[], adapter: object): void };
  sessionPersistence: {
    list(): Promise<SessionHeader[]>;
    inspect(id: string): Promise<{ events: readonly SessionEvent[] }>;
  };
  sessions: { flush(session: Session): Promise<unknown> };
  workspaceRegistry: {
    resolveByPath(path: string): Promise<{ attachSession(id: string): Promise<void> } | undefined>;
  };
}

/** Services that a profile may lack. */
interface Optional {
  approval: {
    effectivePolicy(session: Session): string;
    request(request: Asked & { toolName: string; reason: string }): Promise<string>;
  };
  sandboxPolicy: { resolve(request: { session: Session }): { mode: string } };
  sessionTitle: { rename(session: Session, title: string): void };
  userQuestions: {
    ask(
      request: Asked & { questions: object[] },
    ): Promise<{ answers: { selected: string[]; custom?: string }[] }>;
  };
}

export interface Command {
  name: string;
  description: string;
  handler(call: Asked): CommandResult | Promise<CommandResult>;
}

export interface Request {
  provider: string;
  model: string;
  reasoningEffort?: string;
  messages: Message[];
  tools?: ToolSchema[];
  signal?: AbortSignal;
  sessionId?: string;
  purpose?: string;
}

export interface Session {
  id: string;
  header: SessionHeader;
  events: readonly SessionEvent[];
  append(type: 'user/message', message: Message, intent: { surfaceOp: 'append' }): void;
}

export type SessionEvent = { seq: number } & (
  | { type: 'agent-preset/selected'; data: { agentPreset: string } }
  | { type: 'assistant/chunk'; data: { chunk: Chunk } }
  | { type: 'assistant/message'; data: { message: Message } }
  | { type: 'command/run'; data: { name: string } }
  | { type: 'plan/mode'; data: { active: boolean } }
  | { type: 'step/start' | 'turn/start' }
  | { type: 'turn/end'; data: TurnEnd }
  | { type: 'user/message'; data: Message }
);

export type Block =
  | { type: 'text'; text: string }
  | { type: 'reasoning'; text: string }
  | { type: 'image'; attachment: Image }
  | { type: 'tool-call'; id: string; name: string; arguments: string }
  | { type: 'tool-result'; toolCallId: string; content: Block[]; isError?: boolean };

export type Chunk =
  | { type: 'block-start'; index: number; blockType: Block['type'] }
  | { type: 'text-delta' | 'reasoning-delta'; index: number; text: string }
  | { type: 'tool-call-delta'; index: number; id: string; name: string; argumentsDelta: string }
  | { type: 'block-end'; index: number; block: Block }
  | { type: 'usage'; usage: Record<string, number> }
  | { type: 'finish'; reason: { kind: string; failure?: { code: string; message: string } } };

export type Agent = { id: string; session: Session };
/** This plugin's record of a turn. `owner` is the DSH session that wrote it. */
export type Binding = { route: string; owner: string; conversation: string; task?: string };
export type Message = {
  id: string;
  role: string;
  content: Block[];
  source: { kind: string; provider?: string; errand?: Binding; [other: string]: unknown };
};
export type ToolSchema = { name: string; description: string; parameters: object };
export type TurnEnd = { reason: { kind: string; error?: { code: string } } };

type Asked = { agent: Agent; signal: AbortSignal };
type CommandResult = { kind: 'success'; text: string };
type Image = { mediaType: string; bytes: number };
type SessionHeader = { id: string; cwd?: string; agentPreset?: string; delegationDepth?: number };
type WebServer = { tapIndex(change: (html: string) => string): () => void };
