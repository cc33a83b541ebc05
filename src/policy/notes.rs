//! How each instruction file and skill reaches the agent: as text in the prompt, by its path, or not at all.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use strum::Display;
use utoipa::ToSchema;

use super::spec::{TaskSpec, TaskThread};
use super::workspace_plan::WorkspacePlan;
use crate::task::Access;
use crate::task::text::{self, fence};

pub(super) const USERS_NOTES: &str = "The user's own notes for agents, from ";
const PROJECTS_NOTES: &str = "The project's notes for agents, from ";
const NAMED_NOTES: &str = "More notes for agents, which did not fit here. Read each before you work on what it covers:";
const SKILLS: &str = "Skills. When one fits the task, read its file and follow it. Its paths start at its folder, and \
    no command in it has been run:";
const NO_ROOM: &str = "there is no room even for its name; `instructions.max_bytes` gives more";
const DESCRIPTION_BYTES: usize = 1024;
/// A shorter start of a file is not worth sending.
const LEAST_CUT_BYTES: usize = 1024;

/// A file that the bare agent would read.
#[derive(Clone, Debug)]
pub struct Note {
    pub path: PathBuf,
    pub owner: NoteOwner,
    pub content: NoteContent,
    /// What the sandbox must show beside the project, if the agent is to open the file.
    pub places: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NoteOwner {
    User,
    Project,
}

#[derive(Clone, Debug)]
pub enum NoteContent {
    Text(NoteText),
    ReadByAgent(NoteText),
    Skill {
        name: String,
        description: String,
    },
    /// With the reason.
    LeftOut(String),
    /// A folder that is too large to search for these names.
    NotSearched(String),
}

#[derive(Clone, Debug)]
pub struct NoteText {
    pub text: String,
    pub is_whole: bool,
    /// With none, it always applies.
    pub scopes: Vec<NoteScope>,
}

/// The files that a note is about.
#[derive(Clone, Debug, PartialEq)]
pub struct NoteScope {
    /// `None` is any folder.
    pub folder: Option<PathBuf>,
    /// With none, every file.
    pub globs: Vec<String>,
}

impl NoteScope {
    pub fn covers(&self, other: &Self) -> bool {
        let is_around = match (&self.folder, &other.folder) {
            (Some(outer), Some(inner)) => inner.starts_with(outer),
            (outer, _) => outer.is_none(),
        };
        self == other || (is_around && self.globs.is_empty())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Display, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum NoteDelivery {
    #[strum(to_string = "sent")]
    Sent,
    #[strum(to_string = "sent in part, and the agent can read the rest")]
    Cut,
    #[strum(to_string = "named, since its text does not fit")]
    Named,
    #[strum(to_string = "offered as a skill")]
    Offered,
    #[strum(to_string = "read by the agent itself")]
    ReadByAgent,
    #[strum(to_string = "the thread got its instructions earlier")]
    SentEarlier,
    #[strum(to_string = "left out")]
    LeftOut,
    #[strum(to_string = "not searched to the end")]
    NotSearched,
}

/// One line of a dry-run.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ListedNote {
    pub path: String,
    pub delivery: NoteDelivery,
    /// What it applies to, or why it is left out.
    pub detail: Option<String>,
}

impl fmt::Display for ListedNote {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: {}", self.path, self.delivery)?;
        self.detail.iter().try_for_each(|detail| write!(out, " ({detail})"))
    }
}

/// One agent's notes for one task.
#[derive(Default)]
pub struct Notes {
    chosen: Vec<ChosenNote>,
    /// For the names of notes and skills.
    list_bytes: usize,
}

struct ChosenNote {
    note: Note,
    delivery: NoteDelivery,
    /// The thread has it from an earlier turn.
    is_known: bool,
}

impl Notes {
    /// Fits the texts into the room. `diff` and the prompt tell which folders matter most.
    pub fn choose(found: Vec<Note>, max_bytes: usize, spec: &TaskSpec, access: Access, diff: Option<&str>) -> Self {
        let mut chosen: Vec<ChosenNote> = found.into_iter().map(|note| ChosenNote::new(note, &spec.thread)).collect();
        let task = [spec.prompt.as_deref(), diff];
        let is_mentioned = |scope: &NoteScope| {
            let Some(name) = scope.folder.as_deref().and_then(Path::file_name) else { return false };
            let start_of_path = format!("{}/", name.display());
            task.iter().flatten().any(|words| words.contains(&start_of_path))
        };
        let mut texts: Vec<TextToFit> = Vec::new();
        for ChosenNote { note, delivery, .. } in &mut chosen {
            if let NoteContent::Text(text) = &mut note.content {
                texts.push((note.owner, text, delivery));
            }
        }
        let (always, mut scoped): (Vec<_>, Vec<_>) = texts.into_iter().partition(|(_, text, _)| text.scopes.is_empty());
        fit_with_cuts(always, max_bytes);
        scoped.sort_by_cached_key(|(owner, text, _)| (*owner, !text.scopes.iter().any(is_mentioned)));
        fit_whole(scoped, max_bytes / 4);

        let mut notes = Self { chosen, list_bytes: max_bytes / 4 };
        if access == Access::None {
            notes.leave_out_what_needs_tools();
        }
        notes.fit_lists();
        notes
    }

    fn leave_out_what_needs_tools(&mut self) {
        for one in &mut self.chosen {
            let is_scoped = matches!(&one.note.content, NoteContent::Text(text) if !text.scopes.is_empty());
            if is_scoped || one.is_in_list() {
                one.leave_out("the task has no tools");
            }
        }
    }

    /// Descriptions are shortened before any name is dropped.
    fn fit_lists(&mut self) {
        let mut room = self.list_bytes;
        let mut skills = 0;
        for one in self.chosen.iter_mut().filter(|one| one.is_in_list()) {
            match room.checked_sub(one.note.path.as_os_str().len() + one.note.heading(&Path::to_owned).len()) {
                Some(left) => room = left,
                None => one.leave_out(NO_ROOM),
            }
            skills += usize::from(one.delivery == NoteDelivery::Offered);
        }
        let share = DESCRIPTION_BYTES.min(room / skills.max(1));
        for one in &mut self.chosen {
            if let NoteContent::Skill { description, .. } = &mut one.note.content
                && description.len() > share
            {
                *description = format!("{}…", text::cut(description, share));
            }
        }
    }

    /// What the agent must be able to open beside the project. It is the same at every turn.
    pub fn places(&self) -> impl Iterator<Item = &PathBuf> {
        let is_opened = |one: &&ChosenNote| match &one.note.content {
            NoteContent::ReadByAgent(text) => !text.scopes.is_empty(),
            _ => one.is_in_list() || one.delivery == NoteDelivery::Cut,
        };
        self.chosen.iter().filter(is_opened).flat_map(|one| &one.note.places)
    }

    /// What the agent's own process must see to read its notes, which may be links to anywhere.
    pub fn places_of_agents_own(&self) -> impl Iterator<Item = &PathBuf> {
        self.chosen.iter().filter(|one| one.delivery == NoteDelivery::ReadByAgent).flat_map(|one| &one.note.places)
    }

    /// Changes with what the agent reads by itself, perhaps as it starts.
    pub fn digest_of_agents_own(&self) -> String {
        let mut all = String::new();
        for ChosenNote { note, .. } in &self.chosen {
            if let NoteContent::ReadByAgent(NoteText { text, .. }) = &note.content {
                all += &format!("{}\0{text}\0", note.path.display());
            }
        }
        text::digest(all.as_bytes())
    }

    pub fn listed(&self) -> Vec<ListedNote> {
        let list = |ChosenNote { note, delivery, is_known }: &ChosenNote| {
            let detail = match &note.content {
                NoteContent::LeftOut(reason) => one_line(reason),
                NoteContent::NotSearched(names) => format!("for {names}"),
                NoteContent::Skill { .. } => String::new(),
                NoteContent::Text(_) | NoteContent::ReadByAgent(_) => note.heading(&Path::to_owned),
            };
            let is_in_prompt = matches!(note.content, NoteContent::Text(_) | NoteContent::Skill { .. });
            ListedNote {
                path: one_line(&note.path.to_string_lossy()),
                delivery: if *is_known && is_in_prompt { NoteDelivery::SentEarlier } else { *delivery },
                detail: (!detail.is_empty()).then_some(detail),
            }
        };
        self.chosen.iter().map(list).collect()
    }

    pub(super) fn digests(&self) -> impl Iterator<Item = String> {
        self.chosen.iter().map(|chosen| chosen.note.digest())
    }

    /// The parts of the prompt.
    pub(super) fn in_words(&self, workspace_plan: Option<&WorkspacePlan>) -> Vec<String> {
        let seen = &|path: &Path| match workspace_plan {
            Some(WorkspacePlan { workspace, furnishing, .. })
                if workspace.copied_from().is_some_and(|origin| path.starts_with(origin)) =>
            {
                workspace.seen_path(Some(path), furnishing.placement)
            }
            _ => path.to_owned(),
        };
        let mut parts = Vec::new();
        let mut named = Vec::new();
        let mut skills = Vec::new();
        let mut remarks = Vec::new();
        let mut unlisted = Vec::new();
        for ChosenNote { note, delivery, .. } in self.chosen.iter().filter(|one| !one.is_known) {
            let path = one_line(&seen(&note.path).to_string_lossy());
            let heading = note.heading(seen);
            let title = if heading.is_empty() { path.clone() } else { format!("{path}, {heading}") };
            match &note.content {
                NoteContent::Text(_) if *delivery == NoteDelivery::Named => named.push(title),
                NoteContent::Text(NoteText { text, .. }) => {
                    let opening = if note.owner == NoteOwner::User { USERS_NOTES } else { PROJECTS_NOTES };
                    parts.push(format!("{opening}{title}:\n{}", fence("notes", text)));
                }
                NoteContent::Skill { description, .. } => skills.push(format!("{heading} ({path}): {description}")),
                NoteContent::NotSearched(names) => {
                    remarks.push(format!("There may be more notes for agents below {path}, in {names}."));
                }
                NoteContent::LeftOut(reason) if reason == NO_ROOM => unlisted.push(path),
                NoteContent::LeftOut(_) | NoteContent::ReadByAgent(_) => {}
            }
        }
        for (opening, tag, lines) in [(NAMED_NOTES, "files", named), (SKILLS, "skills", skills)] {
            if !lines.is_empty() {
                parts.push(format!("{opening}\n{}", fence(tag, &lines.join("\n"))));
            }
        }
        if let Some(first) = unlisted.first() {
            let files = text::count(unlisted.len(), "more file");
            parts.push(format!("There is no room to name {files} of notes and skills, such as {first}."));
        }
        parts.extend(remarks);
        parts
    }
}

type TextToFit<'a> = (NoteOwner, &'a mut NoteText, &'a mut NoteDelivery);

/// Short files come first, so that one long file pushes no other out.
fn fit_with_cuts(mut texts: Vec<TextToFit>, mut room: usize) {
    texts.sort_by_key(|(_, note, _)| note.text.len());
    for (_, note, delivery) in texts {
        if note.is_whole && note.text.len() <= room {
            *delivery = NoteDelivery::Sent;
        } else if room >= LEAST_CUT_BYTES {
            note.text = format!("{}\n[cut here; the file has the rest]", text::cut(&note.text, room));
            *delivery = NoteDelivery::Cut;
        } else {
            continue;
        }
        room = room.saturating_sub(note.text.len());
    }
}

fn fit_whole(texts: Vec<TextToFit>, mut room: usize) {
    for (_, note, delivery) in texts {
        if note.is_whole && note.text.len() <= room {
            room -= note.text.len();
            *delivery = NoteDelivery::Sent;
        }
    }
}

impl ChosenNote {
    fn new(note: Note, thread: &TaskThread) -> Self {
        let delivery = match note.content {
            NoteContent::Text(_) => NoteDelivery::Named,
            NoteContent::ReadByAgent(_) => NoteDelivery::ReadByAgent,
            NoteContent::Skill { .. } => NoteDelivery::Offered,
            NoteContent::LeftOut(_) => NoteDelivery::LeftOut,
            NoteContent::NotSearched(_) => NoteDelivery::NotSearched,
        };
        Self { is_known: thread.was_told(|| note.digest()), note, delivery }
    }

    fn is_in_list(&self) -> bool {
        matches!(self.delivery, NoteDelivery::Named | NoteDelivery::Offered)
    }

    fn leave_out(&mut self, reason: &str) {
        self.note.content = NoteContent::LeftOut(reason.into());
        self.delivery = NoteDelivery::LeftOut;
    }
}

impl Note {
    fn digest(&self) -> String {
        let words = match &self.content {
            NoteContent::Text(NoteText { text, .. }) | NoteContent::ReadByAgent(NoteText { text, .. }) => text,
            NoteContent::Skill { description: words, .. }
            | NoteContent::LeftOut(words)
            | NoteContent::NotSearched(words) => words,
        };
        text::digest(format!("{}\n{words}", self.path.display()).as_bytes())
    }

    /// A skill's name, or what a text applies to.
    fn heading(&self, seen: &dyn Fn(&Path) -> PathBuf) -> String {
        let in_words = |NoteScope { folder, globs }: &NoteScope| {
            let matching = if globs.is_empty() { String::new() } else { format!(" matching {}", globs.join(", ")) };
            let place = folder.as_ref().map(|folder| format!(" in {}", seen(folder).display())).unwrap_or_default();
            format!("for files{matching}{place}")
        };
        match &self.content {
            NoteContent::Skill { name, .. } => text::label(name),
            NoteContent::Text(text) | NoteContent::ReadByAgent(text) => {
                one_line(&text.scopes.iter().map(in_words).collect::<Vec<_>>().join(" and "))
            }
            NoteContent::LeftOut(_) | NoteContent::NotSearched(_) => String::new(),
        }
    }
}

/// A repository chooses its files' names.
fn one_line(words: &str) -> String {
    text::visible(words).replace('\n', " ")
}
