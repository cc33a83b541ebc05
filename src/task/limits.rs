//! Every size limit. `docs/limits.md` states them for users.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// A prompt together with its attached diff.
pub const PROMPT_BYTES: usize = MIB;
/// The patches of an attached diff together, which must leave a model room to work.
pub const ATTACHED_DIFF_BYTES: usize = 256 * KIB;
pub const ATTACHED_FILE_BYTES: usize = 100 * KIB;
pub const ATTACHED_FILES: usize = 1000;
/// Further files that an attached diff leaves out are counted by folder.
pub const NAMED_BESIDE_DIFF: usize = 300;
pub const COMMIT_MESSAGE_BYTES: usize = 32 * KIB;
/// A diff up to this size is part of a `write` task's result.
pub const INLINE_DIFF_BYTES: usize = 8 * KIB;
pub const CHECK_RETRIES: u32 = 20;
pub const ROLE_BYTES: usize = 64 * KIB;
/// Of one reviewer.
pub const FINDINGS: usize = 200;
pub const IMAGE_BYTES: usize = 5 * MIB;
pub const IMAGE_BYTES_PER_TASK: usize = 16 * MIB;
pub const IMAGES_PER_TASK: usize = 16;
/// Of one agent and directory.
pub const LISTED_THREADS: usize = 1000;
pub const SCHEMA_BYTES: usize = 64 * KIB;
/// One protocol message from an agent or a client.
pub const LINE_BYTES: usize = 32 * MIB;
/// While a client on stdio leaves more unread, its next request waits.
pub const UNREAD_REPLY_BYTES: usize = 8 * MIB;
pub const ANSWER_BYTES: usize = 8 * MIB;
/// What is shown of a task's diff. `apply` has no limit.
pub const DIFF_BYTES: usize = 8 * MIB;
/// The end of a check's output.
pub const CHECK_OUTPUT_BYTES: usize = 16 * KIB;
/// The start and the end of what a command prints through errand's shell tool. Some agents cut longer results.
pub const COMMAND_OUTPUT_BYTES: usize = 16 * KIB;
pub const IGNORED_PATHS: usize = 100;
/// The conflicts or merges that `apply` names.
pub const NAMED_FILES: usize = 50;
pub const TASKS_PER_GROUP: usize = 16;
/// What one tool call shows a parent model.
pub const PAGE_BYTES: usize = 16 * KIB;
pub const EVENT_BYTES: usize = 8 * KIB;
pub const EVENTS_PER_TASK: usize = 200_000;
pub const EVENT_BYTES_PER_TASK: usize = 16 * MIB;
pub const DENIALS_PER_TASK: usize = 50;
/// Each takes two of the supervisor's file descriptors, of which there are often only 1024.
pub const PROXY_CONNECTIONS: usize = 256;
/// Further hosts are refused without a question.
pub const HOST_QUESTIONS: usize = 256;
/// A name, detail or description shown on one line.
pub const LABEL_BYTES: usize = 200;
/// What is kept of a text to make such a line from.
pub const EXCERPT_BYTES: usize = 2 * KIB;
/// An agent's own words in an error.
pub const MESSAGE_BYTES: usize = 2 * KIB;
pub const QUEUED_PER_PROVIDER: i64 = 256;
/// Of an ACP client's own subagents. Each level has slots of its own.
pub const CLIENT_DEPTH: u32 = 3;
pub const TASKS_PER_WAIT: usize = 64;
/// Room for the longest prompt with every byte escaped.
pub const HTTP_BODY_BYTES: usize = 8 * MIB;
pub const HTTP_HEADER_BYTES: usize = 64 * KIB;
/// A page of events, or the part of an answer that a result holds.
pub const HTTP_PAGE_BYTES: usize = 64 * KIB;
pub const HTTP_CONNECTIONS: usize = 512;
/// Event streams leave connections free for other requests.
pub const HTTP_STREAMS: usize = 256;
pub const MCP_SESSIONS: usize = 128;
/// What a person is shown of an agent's request.
pub const REQUEST_BYTES: usize = 8 * KIB;
pub const OPEN_REQUESTS: usize = 16;
/// A message or an answer for a running agent.
pub const STEER_MESSAGE_BYTES: usize = 64 * KIB;
pub const STEER_MESSAGES_PER_TASK: i64 = 100;
