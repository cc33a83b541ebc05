//! A review: what is asked for, and the findings that come of it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Cap, Interval, NetworkGrant, TaskResult};

// As with a task's options, a field's comment goes into the schemas, and its `help` is for people.
#[derive(Clone, Debug, Default, Deserialize, ToSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewRequest {
    /// What to look for
    #[arg(help = "What to look for, in words")]
    pub focus: Option<String>,

    /// Each is NAME or NAME:MODEL
    #[arg(short, long = "provider", value_name = "NAME[:MODEL]")]
    #[arg(help = "A reviewer; repeat it for several [default: default_provider, or the first agent installed]")]
    pub providers: Vec<String>,

    /// Default: the default branch
    #[arg(
        long,
        value_name = "REV",
        help = "Review the changes since the branch left this [default: the default branch]"
    )]
    pub base: Option<String>,

    #[arg(long, help = "Review only what is staged")]
    pub staged: bool,

    #[arg(last = true, value_name = "PATH", help = "Review only these files and folders")]
    pub paths: Vec<String>,

    #[schema(value_type = Option<String>)]
    #[arg(long, value_name = "DIR", help = "A directory of the project [default: the current one]")]
    pub cwd: Option<PathBuf>,

    #[arg(long, value_name = "NAME", help = "Give each reviewer this role")]
    pub role: Option<String>,

    #[arg(long, help = "The model of each reviewer that names none [default: the provider's]")]
    pub model: Option<String>,

    #[arg(long, help = "The reasoning effort, such as low or high")]
    pub effort: Option<String>,

    #[schema(value_type = Vec<String>)]
    #[arg(long, value_name = "DIR", help = "Let reviewers read this folder or file too; may be repeated")]
    pub add_dir: Vec<PathBuf>,

    #[schema(value_type = Vec<String>)]
    #[arg(long, value_name = "WHAT", help = "Let commands reach `packages`, a host, or `all`; may be repeated")]
    pub network: Vec<NetworkGrant>,

    #[arg(long, help = "Each reviewer's deadline [default: 30m]")]
    pub timeout: Option<Interval>,

    #[arg(long, value_name = "UNIT=AMOUNT", help = "Each reviewer's spending cap, as in usd=1")]
    pub cap: Option<Cap>,

    #[arg(long, value_name = "KEY", help = "The review's id. The same id with the same changes joins that review")]
    pub id: Option<String>,
}

/// What makes a task one of a review, and narrows its diff.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReviewScope {
    pub is_staged: bool,
    /// From the task's directory.
    pub paths: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Low,
    Medium,
    High,
}

/// What one or more reviewers said of one place, in the words of the most severe.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Finding {
    /// From the review's directory.
    pub path: String,
    pub line: Option<u64>,
    pub severity: Severity,
    pub title: String,
    pub detail: String,
    pub reviewers: Vec<String>,
    /// The line exists in what was reviewed.
    pub anchored: bool,
    /// The text of that line.
    pub code: Option<String>,
    /// What the further reviewers said.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub also: Vec<OtherView>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct OtherView {
    pub reviewer: String,
    pub line: Option<u64>,
    pub severity: Severity,
    pub title: String,
    pub detail: String,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ReviewSummary {
    pub reviewer: String,
    pub summary: String,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ReviewResult {
    pub review_id: String,
    /// Such as `3 files and 2 commits against main`.
    pub reviewed: String,
    #[schema(value_type = String)]
    pub directory: PathBuf,
    /// The severe ones first, and among those what several found. A reviewer that still runs has none yet.
    pub findings: Vec<Finding>,
    /// How many more there are, for which the result had no room.
    #[serde(skip_serializing_if = "super::workspace::is_zero")]
    #[schema(required = false)]
    pub more_findings: usize,
    pub summaries: Vec<ReviewSummary>,
    pub tasks: Vec<TaskResult>,
    pub trust: &'static str,
}

impl Finding {
    pub fn place(&self, path: impl std::fmt::Display) -> String {
        self.line.map_or(path.to_string(), |line| format!("{path}:{line}"))
    }
}

impl ReviewResult {
    /// Keeps the first findings that fit in about this many bytes of JSON.
    pub fn bound(&mut self, mut room: usize) {
        let fits = |finding: &&Finding| {
            let rest = room.checked_sub(serde_json::json!(finding).to_string().len());
            room = rest.unwrap_or(0);
            rest.is_some()
        };
        let kept = self.findings.iter().take_while(fits).count();
        self.more_findings += self.findings.len() - kept;
        self.findings.truncate(kept);
    }

    pub fn has_ended(&self) -> bool {
        self.tasks.iter().all(|task| task.state.is_final())
    }
}
