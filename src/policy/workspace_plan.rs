//! Where a `write` task works.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::spec::{Candidate, TaskPlace, TaskSpec, WorkspaceStart};
use crate::config::{Config, InPlace, Provider};
use crate::task::limits::TASKS_PER_GROUP;
use crate::task::{Access, Caller, Code, Error, Interval, Request, Result, Source, Workspace};
use crate::workspace::{Furnishing, GitProgram, Origin};

/// The part of a plan that a `write` task has, and a turn that reads what earlier ones wrote.
#[derive(Clone, Serialize, Deserialize)]
pub struct WorkspacePlan {
    pub workspace: Workspace,
    /// The task's directory, as the user has it.
    pub directory: Option<PathBuf>,
    pub git: GitProgram,
    pub furnishing: Furnishing,
    pub check: Option<CheckPlan>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CheckPlan {
    pub command: String,
    pub timeout: Interval,
    /// How often a failure goes back to the agent.
    pub retries: u32,
}

impl WorkspacePlan {
    pub fn describe(&self) -> String {
        let origin = self.workspace.origin.as_deref().unwrap_or(Path::new("")).display();
        match &self.workspace.source {
            Source::Current => format!("a copy of {origin}"),
            Source::Commit(commit) => format!("a copy of {origin} at commit {commit}"),
            Source::Blank => "a new, empty directory".into(),
            Source::InPlace => "the user's own files".into(),
        }
    }
}

/// One request for each task that this one asks for.
pub fn members(mut request: Request) -> Result<Vec<Request>> {
    let providers = std::mem::take(&mut request.head.providers);
    let member = |name| {
        let mut member = request.clone();
        member.head.provider = Some(name);
        with_own_model(member)
    };
    match providers.len() {
        0 => Ok(vec![with_own_model(request)]),
        _ if request.head.provider.is_some() => {
            Err(Error::invalid("both `provider` and `providers` were given", "Give one of them."))
        }
        count if count > TASKS_PER_GROUP => {
            Err(Error::invalid(format!("{count} providers were given"), format!("Give up to {TASKS_PER_GROUP}.")))
        }
        2.. if request.options.in_place => Err(Error::invalid(
            "several agents cannot edit one directory in place",
            "Leave `in_place` out, so that each gets a copy.",
        )),
        _ => Ok(providers.into_iter().map(member).collect()),
    }
}

/// Reads a provider that is given as `NAME:MODEL`.
fn with_own_model(mut request: Request) -> Request {
    if let Some((name, model)) = request.head.provider.as_deref().and_then(|named| named.split_once(':')) {
        request.options.model = Some(model.to_owned());
        request.head.provider = Some(name.to_owned());
    }
    request
}

/// Refuses each option that would have no effect with this candidate, or that the caller may not use.
pub fn check_options(spec: &TaskSpec, candidate: &Candidate, caller: &Caller, config: &Config) -> Result<()> {
    let Candidate { provider, capabilities, access, .. } = candidate;
    let name = &provider.name;
    if spec.options.preset.is_some() && !capabilities.takes_preset {
        return Err(Error::new(Code::Unsupported, format!("{name} has no presets")).hint("Leave `preset` out."));
    }
    if *access < Access::Write
        && let Some(option) = option_that_needs_write(spec, candidate)
    {
        return Err(Error::invalid(
            format!("`{option}` needs `write` access, and this task of {name} has `{access}`"),
            format!("Ask for `write`, or leave `{option}` out."),
        )
        .field(option));
    }
    if spec.options.check_retries.is_some() && spec.options.check.is_none() {
        return Err(Error::invalid(
            "`check_retries` needs a `check`",
            "Name the command, or leave `check_retries` out.",
        ));
    }
    if let Some(command) = &spec.options.check {
        if command.trim().is_empty() || command.contains('\0') {
            return Err(Error::invalid("`check` is not a command", "Give one such as `cargo test`.").field("check"));
        }
        if let Some(cause) = obstacle_to_check(spec, caller, provider) {
            return Err(Error::new(Code::AccessNotAllowed, format!("`check` is a shell command, and {cause}"))
                .hint("Leave `check` out, and run the command yourself once the changes are applied."));
        }
    }
    if *access == Access::Write && spec.place.is_in_place() && !may_edit_in_place(spec.directory(), caller, config) {
        let message = "this parent may not have an agent edit that directory in place";
        return Err(Error::new(Code::AccessNotAllowed, message).hint(
            "Leave `in_place` out and apply the changes afterwards, \
             or have the user set `in_place` in errand's config.",
        ));
    }
    Ok(())
}

fn option_that_needs_write(spec: &TaskSpec, candidate: &Candidate) -> Option<&'static str> {
    let reads_revisions = candidate.capabilities.checks_out_revisions && candidate.access == Access::Read;
    let start = match &spec.place {
        TaskPlace::Fresh(WorkspaceStart::Revision(_)) if reads_revisions => None,
        TaskPlace::Fresh(start) => start.option_name(),
        TaskPlace::Inherited(_) | TaskPlace::Forked(_) => None,
    };
    start.or(spec.options.check.is_some().then_some("check"))
}

/// A model must not get a shell from errand that reaches further than its own.
fn obstacle_to_check(spec: &TaskSpec, caller: &Caller, provider: &Provider) -> Option<String> {
    let is_read_only_part = |(path, access): &(PathBuf, Access)| {
        let is_in_directory = spec.directory().is_some_and(|directory| path.starts_with(directory));
        *access < Access::Write && is_in_directory && !path.ends_with(".git")
    };
    if !caller.is_bound_by_config() {
        None
    } else if provider.commands == Some(false) {
        Some(format!("the user has turned commands off for {}", provider.name))
    } else if caller.reads_only_listed() {
        Some("the caller's own may read only the folders that its sandbox lists".into())
    } else if spec.place.is_in_place() && caller.places.iter().any(is_read_only_part) {
        Some("the caller's own may not write all of that directory".into())
    } else {
        None
    }
}

/// A copy takes in more than the task's directory, and must not show a parent what is closed to it.
pub fn check_copy(workspace: &Workspace, caller: &Caller) -> Result<()> {
    let Some(root) = workspace.copied_from().filter(|root| !caller.may_read(root)) else { return Ok(()) };
    Err(hidden_from_caller(root)
        .hint("A workspace is a copy of the whole repository. Ask for `read` access, or for a blank workspace."))
}

/// An earlier turn's snapshot was taken for whoever started that one. `left_out` is what it lacks, from its root.
/// An in-place workspace has a snapshot too, which its agent can read.
pub fn check_earlier_copy(workspace: &Workspace, left_out: &[PathBuf], caller: &Caller) -> Result<()> {
    let Some(root) = workspace.origin.as_deref() else { return Ok(()) };
    if workspace.source == Source::Blank {
        return Ok(());
    }
    let is_copied = |path: &&Path| {
        path.strip_prefix(root).is_ok_and(|inside| !left_out.iter().any(|folder| inside.starts_with(folder)))
    };
    let places = [root].into_iter().chain(caller.places.iter().map(|(path, _)| path.as_path()));
    let Some(path) = places.filter(is_copied).find(|path| !caller.may_read(path)) else { return Ok(()) };
    Err(hidden_from_caller(path).hint(
        "This conversation's workspace was made without leaving it out. Start a new task, or go on with `none` access.",
    ))
}

fn hidden_from_caller(path: &Path) -> Error {
    Error::new(Code::AccessNotAllowed, format!("the caller's own sandbox hides {}", path.display()))
}

pub fn may_edit_in_place(directory: Option<&Path>, caller: &Caller, config: &Config) -> bool {
    !caller.is_bound_by_config()
        || caller.grants.in_place
        || match config.general.in_place {
            InPlace::Never => false,
            InPlace::Inherit => caller.access_in(directory) == Some(Access::Write),
            InPlace::Allow => true,
        }
}

/// `origin` is `None` for a blank workspace, and for a plan that was given no directory.
pub fn workspace(
    spec: &TaskSpec,
    origin: Option<Origin>,
    site: PathBuf,
    slot: usize,
    home: &Path,
    hidden: &[PathBuf],
) -> Result<Workspace> {
    let slot = slot.to_string();
    let Some(Origin { root, is_repository, commit }) = origin else {
        return Ok(Workspace {
            site,
            slot,
            origin: spec.options.cwd.clone(),
            is_repository: false,
            source: Source::Blank,
            forked_at: None,
        });
    };
    if home.starts_with(&root) || hidden.contains(&root) {
        return Err(Error::new(Code::DirectoryNotAllowed, format!("{} holds keys or logins", root.display()))
            .hint("Name a project's own directory, or ask for a blank workspace.")
            .field("cwd"));
    }
    let source = match commit {
        Some(commit) => Source::Commit(commit),
        None if spec.place.revision().is_some() => {
            let message = format!("`ref` needs a git repository, and none tracks {}", root.display());
            return Err(Error::invalid(message, "Leave `ref` out, or name a directory in a repository."));
        }
        None if spec.place.is_in_place() => Source::InPlace,
        None => Source::Current,
    };
    Ok(Workspace { site, slot, origin: Some(root), is_repository, source, forked_at: None })
}
