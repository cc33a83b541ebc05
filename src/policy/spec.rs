//! A request once it is resolved: who may do it and with what access, where it works, and on which thread.
//! It is made once and never changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::capabilities::Capabilities;
use super::{approvals, choice};
use crate::config::Provider;
use crate::task::{
    Access, Caller, Conversation, Error, Exchange, Image, Purpose, Result, Role, Source, TaskOptions, Workspace,
};

pub struct TaskSpec {
    /// The provider or route that was named or inherited.
    pub provider: Option<String>,
    /// In the order in which they are tried.
    pub candidates: Vec<Candidate>,
    /// Only a route may pass over a provider; one that was named is never swapped.
    pub is_route: bool,
    /// `None` when an agent is planned before there is a task, as for `doctor` or a spare.
    pub prompt: Option<String>,
    /// With what was inherited, and with absolute paths.
    pub options: TaskOptions,
    /// `cwd` as the request had it, which the prompt may use too.
    pub spelled_directory: Option<PathBuf>,
    pub place: TaskPlace,
    pub thread: TaskThread,
    pub images: Vec<Image>,
}

impl TaskSpec {
    /// Canonical, and allowed for the caller. A task without tools or a diff needs none.
    pub fn directory(&self) -> Option<&Path> {
        self.options.cwd.as_deref()
    }
}

/// A provider that may get the task, with what it is allowed.
#[derive(Clone)]
pub struct Candidate {
    pub provider: Provider,
    pub capabilities: Capabilities,
    pub access: Access,
    /// Whether its requests go to a person.
    pub asks: bool,
    pub role: Option<Role>,
}

impl Candidate {
    /// The one place where a task's access is decided. A role's settings rank between the options and the provider's.
    pub fn new(
        provider: &Provider,
        capabilities: Capabilities,
        role: Option<Role>,
        options: &TaskOptions,
        caller: &Caller,
    ) -> Result<Self> {
        let asked = options.access.or(role.as_ref().and_then(|role| role.access));
        let access = choice::access(asked, options.cwd.as_deref(), caller, provider)?;
        let asks = approvals::asks(options, caller, provider, &capabilities, access)?;
        let mut provider = provider.clone();
        // One vendor's model means nothing to another.
        let is_for_provider = |name: &String| {
            *name == provider.name || (Some(name) == provider.extends.as_ref() && provider.model.is_none())
        };
        if let Some(role) = role.as_ref().filter(|role| role.provider.as_ref().is_none_or(is_for_provider)) {
            provider.model = role.model.clone().or(provider.model);
            provider.effort = role.effort.clone().or(provider.effort);
        }
        Ok(Self { provider, capabilities, access, asks, role })
    }
}

/// Where a task works.
pub enum TaskPlace {
    /// In its directory, or under `write` in a new workspace.
    Fresh(WorkspaceStart),
    /// In the workspace of the turn before it.
    Inherited(Workspace),
    /// In a copy of an earlier turn's workspace, which is still to be made.
    Forked(Workspace),
}

/// What a new workspace holds at first.
#[derive(PartialEq)]
pub enum WorkspaceStart {
    CurrentFiles,
    Revision(String),
    Blank,
    InPlace,
}

impl WorkspaceStart {
    pub fn of(options: &TaskOptions) -> Result<Self> {
        let mut asked = Vec::from_iter(options.revision.clone().map(Self::Revision));
        if options.blank {
            asked.push(Self::Blank);
        }
        if options.in_place {
            asked.push(Self::InPlace);
        }
        let names: Vec<&str> = asked.iter().filter_map(Self::option_name).collect();
        if let [one, other, ..] = names[..] {
            return Err(Error::invalid(format!("`{one}` and `{other}` exclude each other"), "Give one of them."));
        }
        Ok(asked.pop().unwrap_or(Self::CurrentFiles))
    }

    /// The option that asks for it.
    pub fn option_name(&self) -> Option<&'static str> {
        match self {
            Self::CurrentFiles => None,
            Self::Revision(_) => Some("ref"),
            Self::Blank => Some("blank"),
            Self::InPlace => Some("in_place"),
        }
    }
}

impl TaskPlace {
    /// The workspace that earlier turns have given it.
    pub fn workspace(&self) -> Option<&Workspace> {
        match self {
            Self::Fresh(_) => None,
            Self::Inherited(workspace) | Self::Forked(workspace) => Some(workspace),
        }
    }

    pub fn revision(&self) -> Option<&str> {
        match self {
            Self::Fresh(WorkspaceStart::Revision(revision)) => Some(revision),
            _ => None,
        }
    }

    pub fn is_blank(&self) -> bool {
        match self {
            Self::Fresh(start) => *start == WorkspaceStart::Blank,
            Self::Inherited(workspace) | Self::Forked(workspace) => workspace.source == Source::Blank,
        }
    }

    pub fn is_in_place(&self) -> bool {
        match self {
            Self::Fresh(start) => *start == WorkspaceStart::InPlace,
            Self::Inherited(workspace) | Self::Forked(workspace) => workspace.is_in_place(),
        }
    }
}

/// Which of the agent's threads a task is on.
pub enum TaskThread {
    /// None that is kept. Earlier turns that no thread holds are told again in the prompt.
    OneShot {
        replay: Vec<Exchange>,
    },
    Kept(Box<KeptThread>),
    /// No turn runs: the agent is asked about its history.
    Consulted {
        purpose: Purpose,
        conversation: Option<Box<Conversation>>,
    },
}

pub struct KeptThread {
    /// The one that the task joins or begins.
    pub conversation: Conversation,
    pub purpose: Purpose,
    /// The task is accepted only while this is still the conversation's latest turn.
    pub latest_turn: Option<i64>,
    /// The digests of the instruction files and the role that the thread has been given.
    pub told: BTreeSet<String>,
    /// The thread may remember a model or an effort that this turn leaves to the default.
    pub restores_defaults: bool,
    /// The access that a follow-up asked for, and so did not inherit.
    pub named_access: Option<Access>,
    pub replay: Vec<Exchange>,
}

impl TaskThread {
    pub fn purpose(&self) -> &Purpose {
        match self {
            Self::OneShot { .. } => &Purpose::OneShot,
            Self::Kept(kept) => &kept.purpose,
            Self::Consulted { purpose, .. } => purpose,
        }
    }

    pub fn conversation(&self) -> Option<&Conversation> {
        match self {
            Self::OneShot { .. } => None,
            Self::Kept(kept) => Some(&kept.conversation),
            Self::Consulted { conversation, .. } => conversation.as_deref(),
        }
    }

    pub fn replay(&self) -> &[Exchange] {
        match self {
            Self::OneShot { replay } => replay,
            Self::Kept(kept) => &kept.replay,
            Self::Consulted { .. } => &[],
        }
    }

    pub fn was_told(&self, digest: impl FnOnce() -> String) -> bool {
        matches!(self, Self::Kept(kept) if kept.told.contains(&digest()))
    }
}
