//! The options of a task. This one struct is the command line's flags, MCP's and REST's fields, what a follow-up
//! inherits, what an ACP client chooses and what is stored.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use utoipa::ToSchema;

use super::{Access, Approvals, Cap, Interval, NetworkGrant, ReviewScope, text};

// A field's comment goes into the schemas, which every parent pays for in context. Its `help` is for people.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct TaskOptions {
    #[arg(long, value_name = "LEVEL", value_parser = text::parse_name::<Access>)]
    #[arg(help = "none, read, or write in a copy of the project [default: read]")]
    #[arg(help_heading = "Access")]
    pub access: Option<Access>,

    /// With write: start from this commit
    #[serde(rename = "ref")]
    #[arg(long = "ref", value_name = "REV", help = "Start from this commit, not from the files as they are now")]
    #[arg(help_heading = "Under --access write")]
    pub revision: Option<String>,

    /// The agent's preset
    #[arg(long, help = "The agent's preset, for a provider that has them")]
    pub preset: Option<String>,

    /// With write: edit cwd itself
    #[serde(default)]
    #[arg(long, help = "Edit the directory itself, not a copy of it")]
    #[arg(help_heading = "Under --access write")]
    pub in_place: bool,

    /// With write: start empty
    #[serde(default)]
    #[arg(long, help = "Start in an empty directory")]
    #[arg(help_heading = "Under --access write")]
    pub blank: bool,

    /// With write: a command it must make pass
    #[arg(long, value_name = "COMMAND", help = "A command that the work must pass, run in the sandbox")]
    #[arg(help_heading = "Under --access write")]
    pub check: Option<String>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[arg(long, value_name = "N", help = "How often a failed check goes back to the agent [default: 2]")]
    #[arg(help_heading = "Under --access write")]
    pub check_retries: Option<u32>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[arg(long, value_name = "NAME", help = "Take instructions and settings from a role; `errand roles` lists them")]
    pub role: Option<String>,

    #[schema(value_type = Option<String>)]
    #[arg(long, value_name = "DIR", help = "The task's directory [default: the current one]")]
    #[arg(help_heading = "Access")]
    pub cwd: Option<PathBuf>,

    #[arg(long, help = "`errand models` lists them [default: the agent's own]")]
    pub model: Option<String>,

    #[arg(long, help = "The reasoning effort, such as low or high [default: the agent's own]")]
    pub effort: Option<String>,

    /// Attach the changes since this git ref
    #[arg(
        long,
        value_name = "REV",
        help = "Attach the changes since the branch left this revision, uncommitted ones too"
    )]
    pub diff: Option<String>,

    /// Only a review's own request sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(ignore, value_type = Option<Object>)]
    #[arg(skip)]
    pub review: Option<ReviewScope>,

    /// More folders to read
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    #[arg(
        long,
        value_name = "DIR",
        help = "Let the agent and its commands read this folder or file too; may be repeated"
    )]
    #[arg(help_heading = "Access")]
    pub add_dir: Vec<PathBuf>,

    /// For commands: packages, all or hosts
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    #[arg(
        long,
        value_name = "WHAT",
        help = "Let commands reach `packages` (the public registries), a host, or `all`; may be repeated"
    )]
    #[arg(help_heading = "Access")]
    pub network: Vec<NetworkGrant>,

    /// Allow web search
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[arg(long, help = "Turn the agent's own web search on")]
    #[arg(help_heading = "Access")]
    pub web: bool,

    /// JSON Schema for the answer
    #[schema(value_type = Option<Object>)]
    #[arg(skip)]
    pub output_schema: Option<serde_json::Value>,

    /// In place of the provider's setting. Only a person can turn asking on
    #[arg(long, value_name = "MODE", value_parser = text::parse_name::<Approvals>)]
    #[arg(help = "ask: put requests beyond the access to you; reject: refuse them [default: reject]")]
    #[arg(help_heading = "Access")]
    pub approvals: Option<Approvals>,

    /// Such as 10m
    #[arg(long, help = "The deadline, counted from launch [default: 30m, or 1h under write]")]
    #[arg(help_heading = "Limits")]
    pub timeout: Option<Interval>,

    /// The spending cap. Only a person can raise it
    #[arg(
        long,
        value_name = "UNIT=AMOUNT",
        help = "The spending cap, as in usd=1, credits=10 or tokens=500000 [default: the provider's task_cap]"
    )]
    #[arg(help_heading = "Limits")]
    pub cap: Option<Cap>,

    /// Keep its thread for follow-ups
    #[serde(default)]
    #[arg(long, help = "Keep the agent's thread, so that the task can be continued")]
    #[arg(help_heading = "Conversations")]
    pub keep: bool,

    /// A task or conversation id: run its next turn
    #[arg(
        long = "continue",
        value_name = "ID",
        help = "Run the next turn after this task (or `last`), or of this conversation"
    )]
    #[arg(help_heading = "Conversations")]
    pub continue_from: Option<String>,

    /// A task or conversation id: branch from it
    #[arg(long, value_name = "ID", conflicts_with = "continue_from")]
    #[arg(help = "Branch off after this finished task, with a copy of its workspace")]
    #[arg(help_heading = "Conversations")]
    pub fork: Option<String>,

    /// Paths, or data: URLs
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[arg(long = "image", value_name = "FILE", help = "Attach a PNG, JPEG, GIF or WebP image; may be repeated")]
    pub images: Vec<String>,
}

impl TaskOptions {
    /// Fills in what a follow-up leaves out. Every field is named, so that a new one must say whether it carries over.
    #[must_use]
    pub fn inheriting(self, earlier: &Self) -> Self {
        // Another model may not have that effort.
        let keeps_model = self.model.is_none() || self.model == earlier.model;
        let earlier_effort = if keeps_model { earlier.effort.clone() } else { None };
        Self {
            access: self.access.or(earlier.access),
            preset: self.preset.or(earlier.preset.clone()),
            model: self.model.or(earlier.model.clone()),
            effort: self.effort.or(earlier_effort),
            add_dir: if self.add_dir.is_empty() { earlier.add_dir.clone() } else { self.add_dir },
            network: if self.network.is_empty() { earlier.network.clone() } else { self.network },
            web: self.web || earlier.web,
            role: self.role.or(earlier.role.clone()),
            check: self.check.or(earlier.check.clone()),
            check_retries: self.check_retries.or(earlier.check_retries),
            // The directory and the workspace belong to the conversation.
            cwd: self.cwd,
            revision: self.revision,
            in_place: self.in_place,
            blank: self.blank,
            // The rest holds for one turn.
            diff: self.diff,
            review: self.review,
            output_schema: self.output_schema,
            approvals: self.approvals,
            timeout: self.timeout,
            cap: self.cap,
            keep: self.keep,
            continue_from: self.continue_from,
            fork: self.fork,
            images: self.images,
        }
    }

    /// Only what a follow-up would inherit.
    #[must_use]
    pub fn handed_on(&self) -> Self {
        Self::default().inheriting(self)
    }

    /// The task or conversation that it follows.
    pub fn earlier(&self) -> Option<&str> {
        self.continue_from.as_deref().or(self.fork.as_deref())
    }
}

/// The options that a client may change between a conversation's turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum OptionName {
    Model,
    Effort,
    Access,
    Approvals,
}
