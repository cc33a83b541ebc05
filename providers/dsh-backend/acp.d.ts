// The part of `errand acp`'s wire that this plugin uses. Types only: it is not installed.

export interface Methods {
  '_errand/models': { models: Model[] };
  'session/new': OpenSession;
  'session/load': OpenSession;
  'session/resume': OpenSession;
  'session/fork': OpenSession;
  'session/close': unknown;
  'session/list': { sessions: ListedSession[] } & Extra<{ threadsError: ErrandError }>;
  'session/set_config_option': { configOptions: ConfigOption[] };
  'session/prompt': PromptResponse;
}

/** Takes what errand sends about one session. */
export interface Listener {
  update(notification: { update: Update } & Extra<{ taskId: string }>): void;
  approve?(request: PermissionRequest, withdrawn: AbortSignal): Promise<object>;
  answer?(request: Question, withdrawn: AbortSignal): Promise<object>;
}

export type Update = Extra<{ notice: true; retracts: true; outputDelta: string; denied: true }> &
  (
    | { sessionUpdate: 'user_message_chunk'; content: { text: string } }
    | { sessionUpdate: 'agent_message_chunk' | 'agent_thought_chunk'; content: { text: string } }
    | { sessionUpdate: 'tool_call'; toolCallId: string; title: string }
    | { sessionUpdate: 'tool_call_update'; toolCallId: string; status?: string }
  );

export type ConfigOption = { id: string; currentValue: string; options: { value: string }[] };
export type Content =
  { type: 'text'; text: string } | { type: 'image'; mimeType: string; data: string };
export type Limits = Record<
  'textBytes' | 'images' | 'imageBytes' | 'totalImageBytes' | 'lineBytes',
  number
>;
export type ListedSession = {
  sessionId: string;
  cwd: string;
  title?: string;
  _meta: { errand: { threadId: string | null } };
};
export type McpServer = {
  name: string;
  command: string;
  args: string[];
  env: { name: string; value: string }[];
};
export type Model = { id: string; description?: string; efforts?: string[]; is_default: boolean };
export type OpenSession = {
  sessionId: string;
  configOptions: ConfigOption[];
  _meta: { errand: { conversationId: string; awaitsFork: boolean } };
};
export type PermissionRequest = { toolCall: { rawInput: { tool: string; detail: string } } };
export type PromptResponse = {
  stopReason: 'end_turn' | 'cancelled';
  usage?: { inputTokens: number; outputTokens: number; cachedReadTokens?: number };
};
export type Question = { _meta: { errand: { question: string; options: string[] } } };

type ErrandError = { code: string; message: string; hint: string };
type Extra<Fields> = { _meta?: { errand?: Partial<Fields> } };
