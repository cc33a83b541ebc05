// Generated from the OpenAPI document by `UPDATE_TYPES=1 cargo test --test cli dashboard_types`.

/**
 * @typedef {"none" | "read" | "write"} Access
 */

/**
 * @typedef {{
 *   account: string,
 *   budgets: StandingFigures[],
 *   plan_windows: PlanWindow[],
 *   providers: string[],
 * }} AccountStatus
 */

/**
 * @typedef {{
 *   applied: boolean,
 *   branch?: string | null,
 *   conflicts?: string[],
 *   directory: string,
 *   files_changed: number,
 *   merged: string[],
 *   other_branches?: string[],
 *   remaining?: number,
 *   task_id: string,
 *   undone?: boolean,
 * }} Applied
 */

/**
 * @typedef {{
 *   branch?: string | null,
 *   check?: boolean,
 *   cwd?: string | null,
 *   force?: boolean,
 *   merge?: boolean,
 *   paths?: string[],
 *   undo?: boolean,
 * }} ApplyOptions
 */

/**
 * @typedef {"reject" | "ask"} Approvals
 */

/**
 * @typedef {{
 *   diff?: string | null,
 *   not_attached?: string[],
 *   role?: string | null,
 * }} Attached
 */

/**
 * @typedef {{
 *   error: Error,
 *   provider: string,
 * }} Attempt
 */

/**
 * @typedef {{
 *   credits?: number,
 *   tokens?: number,
 *   usd?: number,
 * }} Cap
 */

/**
 * @typedef {{
 *   added: number,
 *   commits?: number,
 *   conflicts?: string[],
 *   decision?: Decision | null,
 *   files: FileChange[],
 *   files_changed: number,
 *   ignored: string[],
 *   in_place: boolean,
 *   left_out?: string[],
 *   removed: number,
 *   set_aside?: string[],
 *   truncated: boolean,
 *   workspace: string,
 * }} Changes
 */

/**
 * @typedef {{
 *   command: string,
 *   duration_ms: number,
 *   exit_code?: number | null,
 *   output: string,
 *   state: CheckState,
 *   tries?: number,
 *   truncated: boolean,
 * }} Check
 */

/**
 * @typedef {"passed" | "failed" | "timed_out" | "cancelled" | "not_run"} CheckState
 */

/**
 * @typedef {"invalid_config" | "invalid_request" | "unauthorized" | "foreign_origin" | "unknown_provider" | "not_found" | "id_conflict" | "too_late" | "thread_busy" | "resume_failed" | "input_too_large" | "directory_not_allowed" | "access_not_allowed" | "unsupported" | "depth_exceeded" | "queue_full" | "rate_limited" | "budget_exhausted" | "not_installed" | "not_running" | "unsupported_version" | "not_logged_in" | "api_key_not_allowed" | "quota_exhausted" | "unknown_model" | "cap_reached" | "policy_violation" | "agent_crashed" | "agent_error" | "tool_server_failed" | "no_answer" | "schema_mismatch" | "output_too_large" | "timed_out" | "stalled" | "cancelled" | "orphaned" | "apply_conflict" | "needs_force" | "git_failed" | "storage_failed" | "internal"} Code
 */

/**
 * @typedef {"applied" | "discarded"} Decision
 */

/**
 * @typedef {{
 *   detail: string,
 *   tool: string,
 * }} Denial
 */

/**
 * @typedef {Attached & {
 *   access: Access,
 *   cap: Cap,
 *   cap_enforced_by: string[],
 *   check?: string | null,
 *   command: string[],
 *   cwd?: string | null,
 *   enforced_by: string[],
 *   env_dropped: string[],
 *   env_kept: string[],
 *   env_of_commands: string[],
 *   instructions: ListedNote[],
 *   max_concurrent: number,
 *   model?: string | null,
 *   prompt_bytes: number,
 *   provider: string,
 *   sandbox?: SandboxChoice,
 *   shortfall?: Shortfall | null,
 *   stall_timeout: Interval,
 *   starts_in?: string | null,
 *   timeout: Interval,
 *   workspace?: string | null,
 *   workspace_holds?: string | null,
 * }} DryRun
 */

/**
 * @typedef {{
 *   code: Code,
 *   field?: string | null,
 *   hint?: string,
 *   message: string,
 * }} Error
 */

/**
 * @typedef {{
 *   at: string,
 *   call?: string | null,
 *   cursor: number,
 *   kind: EventKind,
 *   task_id: string,
 *   text: string,
 *   tool_kind?: ToolKind | null,
 * }} Event
 */

/**
 * @typedef {"state" | "prompt" | "text" | "reasoning" | "tool" | "tool_output" | "tool_end" | "denied" | "asked" | "replied" | "sent" | "retry" | "notice" | "log"} EventKind
 */

/**
 * @typedef {{
 *   cursor: number,
 *   events: Event[],
 *   has_more: boolean,
 * }} EventPage
 */

/**
 * @typedef {{
 *   added?: number | null,
 *   old_path?: string | null,
 *   path: string,
 *   removed?: number | null,
 *   status: FileStatus,
 * }} FileChange
 */

/**
 * @typedef {"added" | "modified" | "deleted" | "renamed"} FileStatus
 */

/**
 * @typedef {{
 *   also?: OtherView[],
 *   anchored: boolean,
 *   code?: string | null,
 *   detail: string,
 *   line?: number | null,
 *   path: string,
 *   reviewers: string[],
 *   severity: Severity,
 *   title: string,
 * }} Finding
 */

/**
 * @typedef {{
 *   tasks: TaskDetails[],
 * }} Group
 */

/**
 * @typedef {"day" | "provider" | "model" | "project" | "parent"} Grouping
 */

/**
 * @typedef {{
 *   status: string,
 *   version: string,
 * }} Health
 */

/**
 * @typedef {string} Interval
 */

/**
 * @typedef {{
 *   delivery: NoteDelivery,
 *   detail?: string | null,
 *   path: string,
 * }} ListedNote
 */

/**
 * @typedef {{
 *   exists: boolean,
 *   path: string,
 * }} ListedProject
 */

/**
 * @typedef {NetworkGrant[]} Network
 */

/**
 * @typedef {string} NetworkGrant
 */

/**
 * @typedef {"sent" | "cut" | "named" | "offered" | "read_by_agent" | "sent_earlier" | "left_out" | "not_searched"} NoteDelivery
 */

/**
 * @typedef {{
 *   detail: string,
 *   line?: number | null,
 *   reviewer: string,
 *   severity: Severity,
 *   title: string,
 * }} OtherView
 */

/**
 * @typedef {{
 *   next_offset?: number | null,
 *   output: string,
 *   truncated: boolean,
 * }} Page
 */

/**
 * @typedef {{
 *   applies: PastApply[],
 * }} PastApplies
 */

/**
 * @typedef {{
 *   branch?: string | null,
 *   directory: string,
 * }} PastApply
 */

/**
 * @typedef {{
 *   call: string,
 *   detail: string,
 *   expires_at: string,
 *   kind: RequestKind,
 *   multi_select?: boolean,
 *   option_descriptions?: string[],
 *   options: string[],
 *   request_id: string,
 *   tool: string,
 *   tool_kind: ToolKind,
 * }} Pending
 */

/**
 * @typedef {"daily" | "monthly"} Period
 */

/**
 * @typedef {{
 *   exhausted: boolean,
 *   model?: string | null,
 *   name: string,
 *   resets_at?: string | null,
 *   used_percent?: number | null,
 * }} PlanWindow
 */

/**
 * @typedef {{
 *   passed_over: Attempt[],
 *   plans: DryRun[],
 * }} Plans
 */

/**
 * @typedef {{
 *   projects: ListedProject[],
 * }} Projects
 */

/**
 * @typedef {{
 *   approvals: Approvals,
 *   check_retries: number,
 *   effort?: string | null,
 *   network: Network,
 *   role?: string | null,
 *   timeout?: Interval | null,
 *   web: boolean,
 * }} ProviderDefaults
 */

/**
 * @typedef {{
 *   account: string,
 *   default_access: Access,
 *   description: string,
 *   installed: boolean,
 *   keeps_conversations: boolean,
 *   max_access: Access,
 *   model?: string | null,
 *   name: string,
 *   program?: string | null,
 *   task_cap: Cap,
 * }} ProviderStatus
 */

/**
 * @typedef {{
 *   default_provider?: string | null,
 *   defaults: Record<string, ProviderDefaults>,
 *   providers: ProviderStatus[],
 *   roles: Role[],
 *   routes: Record<string, string[]>,
 * }} Providers
 */

/**
 * @typedef {{
 *   error: Error,
 * }} Refusal
 */

/**
 * @typedef {{
 *   tasks: Task[],
 * }} RelatedTasks
 */

/**
 * @typedef {{
 *   by: Grouping,
 *   rows: ReportRow[],
 *   since: string,
 *   total: ReportRow,
 *   until?: string | null,
 * }} Report
 */

/**
 * @typedef {UsageFigures & VerdictCounts & {
 *   tasks: number,
 * } & Record<string, unknown>} ReportRow
 */

/**
 * @typedef {{
 *   access?: Access | null,
 *   add_dir?: string[],
 *   approvals?: Approvals | null,
 *   blank?: boolean,
 *   cap?: Cap | null,
 *   check?: string | null,
 *   check_retries?: number | null,
 *   continue_from?: string | null,
 *   cwd?: string | null,
 *   description?: string | null,
 *   diff?: string | null,
 *   effort?: string | null,
 *   fork?: string | null,
 *   id?: string | null,
 *   images?: string[],
 *   in_place?: boolean,
 *   keep?: boolean,
 *   model?: string | null,
 *   network?: string[],
 *   output_schema?: Record<string, unknown> | null,
 *   preset?: string | null,
 *   prompt: string,
 *   provider?: string | null,
 *   providers?: string[],
 *   ref?: string | null,
 *   role?: string | null,
 *   timeout?: Interval | null,
 *   web?: boolean,
 * }} Request
 */

/**
 * @typedef {"permission" | "question"} RequestKind
 */

/**
 * @typedef {{
 *   add_dir?: string[],
 *   base?: string | null,
 *   cap?: Cap | null,
 *   cwd?: string | null,
 *   effort?: string | null,
 *   focus?: string | null,
 *   id?: string | null,
 *   model?: string | null,
 *   network?: string[],
 *   paths?: string[],
 *   providers?: string[],
 *   role?: string | null,
 *   staged?: boolean,
 *   timeout?: Interval | null,
 * }} ReviewRequest
 */

/**
 * @typedef {{
 *   directory: string,
 *   findings: Finding[],
 *   more_findings?: number,
 *   review_id: string,
 *   reviewed: string,
 *   summaries: ReviewSummary[],
 *   tasks: TaskResult[],
 *   trust: string,
 * }} ReviewResult
 */

/**
 * @typedef {{
 *   reviewer: string,
 *   summary: string,
 * }} ReviewSummary
 */

/**
 * @typedef {{
 *   access?: Access | null,
 *   description: string,
 *   effort?: string | null,
 *   file: string,
 *   model?: string | null,
 *   name: string,
 *   provider?: string | null,
 * }} Role
 */

/**
 * @typedef {"errand" | "external"} SandboxChoice
 */

/**
 * @typedef {{
 *   day_ends_at: string,
 *   now: string,
 *   today: string,
 * }} ServerClock
 */

/**
 * @typedef {"low" | "medium" | "high"} Severity
 */

/**
 * @typedef {{
 *   cause: string,
 *   commands: string[],
 *   missing: string[],
 *   remedy: string,
 * }} Shortfall
 */

/**
 * @typedef {{
 *   key: string,
 * }} SignedIn
 */

/**
 * @typedef {{
 *   limit: number,
 *   period: Period,
 *   remaining: number,
 *   reserved: number,
 *   resets_at: string,
 *   spent: number,
 *   unit: Unit,
 * }} StandingFigures
 */

/**
 * @typedef {TaskDetails | Group} Started
 */

/**
 * @typedef {"queued" | "running" | "waiting" | "cancelling" | "succeeded" | "failed" | "timed_out" | "cancelled" | "orphaned"} State
 */

/**
 * @typedef {{
 *   interrupt?: boolean,
 *   message: string,
 *   request_id?: string | null,
 * }} SteerMessage
 */

/**
 * @typedef {{
 *   access: Access,
 *   check_state?: CheckState | null,
 *   conversation_id?: string | null,
 *   created_at: string,
 *   cwd?: string | null,
 *   decision?: Decision | null,
 *   description: string,
 *   finished_at?: string | null,
 *   follows?: string | null,
 *   group_id?: string | null,
 *   is_review?: boolean,
 *   model?: string | null,
 *   network?: string[],
 *   parent: string,
 *   pid?: number | null,
 *   provider: string,
 *   replayed?: boolean,
 *   retry_of?: string | null,
 *   started_at?: string | null,
 *   state: State,
 *   task_id: string,
 * }} Task
 */

/**
 * @typedef {TaskResult & {
 *   task: Task,
 * }} TaskDetails
 */

/**
 * @typedef {{
 *   tasks: Task[],
 * }} TaskList
 */

/**
 * @typedef {{
 *   access?: Access | null,
 *   add_dir?: string[],
 *   approvals?: Approvals | null,
 *   blank?: boolean,
 *   cap?: Cap | null,
 *   check?: string | null,
 *   check_retries?: number | null,
 *   continue_from?: string | null,
 *   cwd?: string | null,
 *   diff?: string | null,
 *   effort?: string | null,
 *   fork?: string | null,
 *   images?: string[],
 *   in_place?: boolean,
 *   keep?: boolean,
 *   model?: string | null,
 *   network?: string[],
 *   output_schema?: Record<string, unknown> | null,
 *   preset?: string | null,
 *   ref?: string | null,
 *   role?: string | null,
 *   timeout?: Interval | null,
 *   web?: boolean,
 * }} TaskOptions
 */

/**
 * @typedef {Page & {
 *   attempts?: Attempt[],
 *   changes?: Changes | null,
 *   check?: Check | null,
 *   conversation_id?: string | null,
 *   dashboard_url?: string | null,
 *   denied: Denial[],
 *   diff?: string | null,
 *   duration_ms?: number | null,
 *   error?: Error | null,
 *   group_id?: string | null,
 *   model?: string | null,
 *   not_attached?: string[],
 *   pending?: Pending[],
 *   provider: string,
 *   replayed?: boolean,
 *   sandbox?: SandboxChoice,
 *   state: State,
 *   task_id: string,
 *   trust: string,
 *   usage: UsageFigures,
 * }} TaskResult
 */

/**
 * @typedef {"read" | "edit" | "execute" | "fetch" | "think" | "other"} ToolKind
 */

/**
 * @typedef {"usd" | "credits" | "tokens"} Unit
 */

/**
 * @typedef {{
 *   cached_tokens?: number | null,
 *   credits?: number | null,
 *   incomplete: boolean,
 *   input_tokens?: number | null,
 *   output_tokens?: number | null,
 *   usd?: number | null,
 *   usd_is_estimate: boolean,
 * }} UsageFigures
 */

/**
 * @typedef {Report & {
 *   accounts: AccountStatus[],
 * }} UsageReport
 */

/**
 * @typedef {{
 *   changed: number,
 *   changes_applied: number,
 *   checked: number,
 *   checks_passed: number,
 * }} VerdictCounts
 */

export {};
