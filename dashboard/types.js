/** The parts of the API's JSON that the page reads. `/openapi.json` has the whole. */

/**
 * @typedef {{code: string, message: string, hint: string}} Problem
 *
 * @typedef {object} Task
 * @property {string} task_id
 * @property {string} state
 * @property {string} provider
 * @property {string | null} model
 * @property {string} access
 * @property {string | null} cwd
 * @property {string} description
 * @property {string} parent
 * @property {string} created_at
 * @property {string | null} started_at
 * @property {string | null} finished_at
 * @property {number | null} pid
 * @property {string} [group_id]
 *
 * @typedef {object} Usage
 * @property {number | null} input_tokens
 * @property {number | null} output_tokens
 * @property {number | null} cached_tokens
 * @property {number | null} credits
 * @property {number | null} usd
 * @property {boolean} usd_is_estimate
 * @property {boolean} incomplete
 *
 * @typedef {object} Changes
 * @property {number} files_changed
 * @property {number} added
 * @property {number} removed
 * @property {string[]} ignored
 * @property {boolean} in_place
 * @property {string | null} decision
 *
 * @typedef {{command: string, state: string, exit_code: number | null, output: string}} Check
 *
 * @typedef {object} Pending
 * @property {string} request_id
 * @property {'permission' | 'question'} kind
 * @property {string} tool
 * @property {string} detail
 * @property {string[]} options
 *
 * @typedef {object} Details
 * @property {Pending[]} [pending]
 * @property {Task} task
 * @property {string} output
 * @property {boolean} truncated
 * @property {Problem | null} error
 * @property {{tool: string, detail: string}[]} denied
 * @property {{provider: string, error: Problem}[]} [attempts]
 * @property {Usage} usage
 * @property {Changes | null} changes
 * @property {Check} [check]
 *
 * @typedef {object} TaskEvent
 * @property {number} cursor
 * @property {string} task_id
 * @property {string} at
 * @property {string} kind
 * @property {string} [call]
 * @property {string} text
 *
 * @typedef {{events: TaskEvent[], has_more: boolean}} EventPage
 *
 * @typedef {object} Plan
 * @property {string} provider
 * @property {string | null} model
 * @property {string[]} command
 * @property {string | null} cwd
 * @property {string} access
 * @property {string} [workspace_holds]
 * @property {string} [check]
 * @property {string[]} enforced_by
 * @property {string[]} cap_enforced_by
 * @property {string[]} env_kept
 * @property {string} timeout
 *
 * @typedef {object} Providers
 * @property {{name: string, description: string, installed: boolean}[]} providers
 * @property {Record<string, string[]>} routes
 * @property {string | null} default_provider
 *
 * @typedef {'usd' | 'credits' | 'tokens'} Unit
 * @typedef {'day' | 'provider' | 'model' | 'project' | 'parent'} Grouping
 * @typedef {Usage & {tasks: number} & Partial<Record<Grouping, string>>} ReportRow
 *
 * @typedef {object} Account
 * @property {string} account
 * @property {{period: string, unit: Unit, limit: number, spent: number, reserved: number,
 *   resets_at: string}[]} budgets
 * @property {{name: string, used_percent: number | null, resets_at: string | null,
 *   exhausted: boolean}[]} plan_windows
 *
 * @typedef {{by: Grouping, rows: ReportRow[], total: ReportRow, accounts: Account[]}} Report
 */

export {};
