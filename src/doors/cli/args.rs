//! The command line's grammar and help.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::install::ParentArgs;
use super::{changes, replies, threads};
use crate::parents::DEFAULT_WAIT;
use crate::router::Grouping;
use crate::task::text::parse_name;
use crate::task::{ApplyOptions, Interval, State, TaskOptions};

/// Hand a task to another coding agent, under the logins you already have.
#[derive(Parser)]
#[command(name = "errand", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print JSON
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a task, and print its answer
    Run(Box<Run>),
    /// Have agents review your branch and uncommitted work
    Review(Box<super::review::ReviewArgs>),
    /// List tasks, newest first
    List(List),
    /// Show a task and its result, or compare the tasks of a group
    Show(Id),
    /// Print what a task's agent did
    Logs {
        #[command(flatten)]
        task: Id,
        /// Go on until the task ends
        #[arg(short, long)]
        follow: bool,
    },
    /// Wait for tasks to end, and print their answers
    Wait {
        /// Tasks or groups [default: this project's running tasks, each printed as it ends]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        /// Give up after this long; the tasks go on
        #[arg(long)]
        timeout: Option<Interval>,
    },
    /// Steer or interrupt a running task, or answer its question
    Send(replies::Sending),
    /// Grant a request that a task waits on
    Approve(replies::RequestArgs),
    /// Reject a request that a task waits on
    Deny(replies::RequestArgs),
    /// Stop a task or group, and wait until its processes are gone
    Cancel(Id),
    /// Print what applying a write task would change
    Diff {
        #[command(flatten)]
        task: Id,
        #[command(flatten)]
        options: changes::DiffArgs,
    },
    /// Bring a write task's changes into your files, or onto a branch
    Apply {
        #[command(flatten)]
        task: Id,
        #[command(flatten)]
        options: ApplyOptions,
    },
    /// Remove the workspaces of write tasks or groups
    Discard {
        /// Tasks or groups
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Run a finished task again, as a new task
    Retry {
        #[command(flatten)]
        task: Id,
        /// Print the task's id and return at once
        #[arg(long)]
        background: bool,
    },
    /// List kept conversations, the most recently used first
    Conversations(threads::Only),
    /// Print a conversation, with turns that were added elsewhere
    History {
        /// A conversation, or one of its tasks
        id: String,
    },
    /// List the threads that an agent itself has for a directory
    Threads(threads::Place),
    /// Take an agent's own threads over as conversations
    Import(threads::Import),
    /// Check each agent and parent, with no model request
    Doctor {
        #[command(flatten)]
        only: ProviderArgs,
        /// Give each agent's program and limits, as -p does for one
        #[arg(short, long)]
        verbose: bool,
        /// Instead, prove with made-up files that a command runs here and that the sandbox holds it
        #[arg(long, conflicts_with = "provider")]
        self_test: bool,
    },
    /// List the models that agents offer
    Models(ProviderArgs),
    /// List the roles that `--role` takes
    Roles,
    /// Report spend, budgets and plan windows
    Usage(UsageArgs),
    /// Show each setting and where it came from
    Config {
        /// Only keys that start with this, such as providers.copilot
        prefix: Option<String>,
        /// Print a commented config file to start from
        #[arg(long)]
        template: bool,
    },
    /// Remove old finished tasks, apart from undecided changes
    ///
    /// What they spent stays in the ledger.
    Gc {
        /// Only those that ended longer ago than this
        #[arg(long, default_value = "7d", value_name = "AGE")]
        older_than: Interval,
        /// Only count them
        #[arg(long)]
        dry_run: bool,
    },
    /// Let an agent or editor (a parent) hand tasks to errand
    Install {
        #[command(flatten)]
        target: ParentArgs,
        /// How long a call waits for its task; the parent's timeout is set to match [default: 10m, or 50s]
        #[arg(long)]
        wait: Option<Interval>,
    },
    /// Take errand out of a parent
    Uninstall(ParentArgs),
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
    /// Serve MCP on stdin and stdout
    Mcp {
        /// How long a call waits before it returns the running task's id
        #[arg(long, default_value_t = Interval(DEFAULT_WAIT))]
        wait: Interval,
    },
    /// Serve a provider as an ACP agent on stdin and stdout
    Acp(super::acp::Acp),
    /// Serve the dashboard, a REST API and MCP over HTTP
    Serve(super::serve::Serve),
    /// Print the bearer token of `errand serve`
    Token {
        /// Replace it first, and sign every browser out
        #[arg(long)]
        rotate: bool,
    },
    #[command(hide = true)]
    DemoAgent,
    #[command(hide = true, name = crate::self_test::agent::SUBCOMMAND)]
    ProbingAgent,
    #[command(hide = true, name = crate::self_test::probe::SUBCOMMAND)]
    Probe { attempts: String },
    #[command(hide = true, name = crate::agent::toolbox::stdio_bridge::SUBCOMMAND)]
    ToolboxBridge { url: url::Url },
}

#[derive(Args)]
pub struct Run {
    /// The task; text that is piped in is attached to it. With -, stdin is the task
    pub prompt: String,
    /// A provider or route; repeat it to compare several [default: default_provider, or the first agent installed]
    #[arg(short, long, value_name = "NAME[:MODEL]")]
    pub provider: Vec<String>,
    #[command(flatten)]
    pub options: TaskOptions,
    /// A JSON Schema that the answer must fit; the output is then bare JSON
    #[arg(long, value_name = "FILE")]
    pub schema: Option<PathBuf>,
    /// A few words for `errand list`
    #[arg(long)]
    pub description: Option<String>,
    /// Print the task's id and return at once
    #[arg(long)]
    pub background: bool,
    /// The task's id. The same id with the same input joins that task
    #[arg(long, value_name = "KEY")]
    pub id: Option<String>,
    /// Show what would run, and start nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Id {
    /// A task's id, a unique start of it, or `last` for this project's newest
    pub id: String,
}

#[derive(Args)]
pub struct List {
    /// Such as running, waiting or failed
    #[arg(long, value_parser = parse_name::<State>)]
    pub state: Option<State>,
    /// Only this provider's
    #[arg(short, long)]
    pub provider: Option<String>,
    /// Only tasks in this directory or below it
    #[arg(long, value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// Words in the prompt, answer, description, provider, directory or id
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    pub search: Option<String>,
    /// Only tasks older than this one
    #[arg(long, value_name = "ID")]
    pub before: Option<String>,
    /// At most this many
    #[arg(short = 'n', long, default_value_t = 20)]
    pub limit: u32,
}

#[derive(Args)]
pub struct ProviderArgs {
    /// Only this provider or route
    #[arg(short, long)]
    pub provider: Vec<String>,
}

#[derive(Args)]
pub struct UsageArgs {
    /// A day (2026-03-01), a time, or how long ago (7d) [default: today]
    #[arg(long)]
    pub since: Option<String>,
    /// Likewise; a day is included whole
    #[arg(long)]
    pub until: Option<String>,
    /// day, provider, model, project or parent
    #[arg(long, default_value = "provider", value_parser = parse_name::<Grouping>)]
    pub by: Grouping,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
    /// Launch this provider again although it reported being out of quota
    #[arg(long, value_name = "PROVIDER")]
    pub clear_quota: Option<String>,
}
