//! Works out every edit of a set-up before the first is made.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::ParentSetup;
use super::disk::{self, Staged};
use super::formats::Fragment;
use super::receipt::Receipt;
use crate::config::Paths;
use crate::task::Result;

/// Tells errand's own files from a user's of the same name.
pub const SIGNATURE: &str = "Written by errand install";

pub struct SetupPart {
    pub path: PathBuf,
    pub content: Content,
}

pub enum Content {
    /// errand's share of a file that belongs to someone else.
    Shared(Fragment),
    /// A file of errand's own, which holds [`SIGNATURE`].
    Whole(String),
    /// A file that is written only if it is absent, and removed only while it is as errand wrote it.
    Initial(String),
    /// A private directory, removed only if errand made it and it is empty.
    Directory,
}

#[derive(Serialize)]
pub struct Change {
    pub path: PathBuf,
    pub action: Action,
    /// errand's share of a shared file. It never holds the user's own settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Create,
    Update,
    Remove,
    Keep,
}

pub struct EditPlan<'a>(Vec<Edit<'a>>);

/// `None` is an absent file, and a directory counts as an empty one.
struct Edit<'a> {
    part: &'a SetupPart,
    is_wanted: bool,
    before: Option<String>,
    after: Option<String>,
    receipt: Receipt,
}

impl<'a> EditPlan<'a> {
    pub fn new(setup: &'a ParentSetup, paths: &Paths) -> Result<Self> {
        let wanted = setup.wanted.iter().map(|part| Edit::new(part, true, paths));
        let unwanted = setup.unwanted.iter().map(|part| Edit::new(part, false, paths));
        wanted.chain(unwanted).collect::<Result<_>>().map(Self)
    }

    pub fn changes(&self) -> Vec<Change> {
        let change = |edit: &Edit| Change {
            path: edit.part.path.clone(),
            action: edit.action(),
            settings: match &edit.part.content {
                Content::Shared(fragment) if edit.is_wanted => fragment.shown(),
                _ => None,
            },
        };
        self.0.iter().filter(|edit| edit.is_wanted || edit.action() != Action::Keep).map(change).collect()
    }

    /// Writes every new text beside its file first, so that a full disk or a locked folder changes no file.
    pub fn commit(mut self, paths: &Paths) -> Result<()> {
        self.0.retain(|edit| edit.action() != Action::Keep);
        for edit in &mut self.0 {
            let missing = disk::missing_directories(edit.directory());
            edit.receipt.directories.extend(missing);
        }
        let mut staged = Vec::new();
        for edit in &self.0 {
            if edit.after.is_some() {
                disk::create_directory(edit.directory())?;
            }
            if !matches!(edit.part.content, Content::Directory) {
                staged.push(Staged::new(&edit.part.path, edit.before.as_deref(), edit.after.as_deref())?);
            }
        }
        for edit in self.0.iter().filter(|edit| edit.is_wanted) {
            edit.receipt.save(&edit.part.path, paths)?;
        }
        staged.into_iter().try_for_each(Staged::commit)?;

        let mut directories = Vec::new();
        for edit in self.0.iter().filter(|edit| !edit.is_wanted) {
            directories.extend(&edit.receipt.directories);
            Receipt::discard(&edit.part.path, paths);
        }
        directories.sort();
        for directory in directories.into_iter().rev() {
            // One that has come to hold something else stays.
            let _ = std::fs::remove_dir(directory);
        }
        Ok(())
    }
}

impl<'a> Edit<'a> {
    fn new(part: &'a SetupPart, is_wanted: bool, paths: &Paths) -> Result<Self> {
        let before = match part.content {
            Content::Directory => part.path.exists().then(String::new),
            _ => disk::read(&part.path)?,
        };
        let mut receipt = Receipt::load(&part.path, paths);
        let after = if is_wanted { add(part, &before, &mut receipt) } else { remove(part, &before, &receipt) };
        let after = after.map_err(|cause| disk::unusable(&part.path, cause))?;
        if before.is_some() && before != after {
            disk::require_writable(&part.path)?;
        }
        Ok(Self { part, is_wanted, before, after, receipt })
    }

    fn action(&self) -> Action {
        match (&self.before, &self.after) {
            (before, after) if before == after => Action::Keep,
            (None, _) => Action::Create,
            (_, None) => Action::Remove,
            _ => Action::Update,
        }
    }

    fn directory(&self) -> &Path {
        match self.part.content {
            Content::Directory => &self.part.path,
            _ => self.part.path.parent().expect("a file is in a directory"),
        }
    }
}

fn add(part: &SetupPart, before: &Option<String>, receipt: &mut Receipt) -> Result<Option<String>, String> {
    let current = before.as_deref().unwrap_or_default();
    let (after, original) = match &part.content {
        Content::Shared(fragment) => {
            let is_first_time = fragment.remove_from(current)? == current;
            let original = if is_first_time { Some(current.to_owned()) } else { receipt.restore(current) };
            let after = fragment.add_to(current)?;
            match &original {
                // An update starts from the original too, which leaves nothing of the earlier set-up.
                Some(text) if after != current && !is_first_time => (fragment.add_to(text)?, original),
                _ => (after, original),
            }
        }
        Content::Whole(_) if before.is_some() && !current.contains(SIGNATURE) => {
            return Err("errand needs this name for a file of its own, and did not write this one".into());
        }
        Content::Whole(text) => (text.clone(), None),
        Content::Initial(text) => (before.clone().unwrap_or_else(|| text.clone()), Some(String::new())),
        Content::Directory => (String::new(), None),
    };
    if before.is_none() || original.as_deref() == Some(current) {
        receipt.is_new_file = before.is_none();
    }
    receipt.remember(original.as_deref(), &after);
    Ok(Some(after))
}

fn remove(part: &SetupPart, before: &Option<String>, receipt: &Receipt) -> Result<Option<String>, String> {
    let Some(current) = before else { return Ok(None) };
    let is_ours = match &part.content {
        Content::Shared(fragment) => {
            let rest = receipt.restore(current).map_or_else(|| fragment.remove_from(current), Ok)?;
            let is_ours = receipt.is_new_file && !part.path.is_symlink() && says_nothing(&rest);
            return Ok((!is_ours).then_some(rest));
        }
        Content::Whole(_) => current.contains(SIGNATURE),
        Content::Initial(_) => receipt.restore(current).is_some(),
        Content::Directory => receipt.is_new_file && part.path.read_dir().is_ok_and(|mut all| all.next().is_none()),
    };
    Ok((!is_ours).then(|| current.clone()))
}

fn says_nothing(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || "{}[]".contains(c))
}
