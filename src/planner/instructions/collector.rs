//! Reads each instruction file once, with its imports, and each skill's summary.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::bounds::{NoteBounds, NoteTrust};
use super::markdown;
use super::pattern::SKILL_FILE;
use crate::config::{InstructionSources, Paths};
use crate::host;
use crate::policy::notes::{Note, NoteContent, NoteOwner, NoteScope, NoteText};
use crate::policy::places::without_dots;
use crate::task::text;

/// Room for the front matter.
const HEAD_BYTES: usize = 8 * 1024;
/// Once this much has been read, only the heads of further files are.
const MOST_READ_BYTES: usize = 8 << 20;
/// Of the words that may be imports.
const MOST_IMPORTS: usize = 10_000;

/// Where a file was named.
#[derive(Clone)]
pub(super) struct NoteOrigin<'a> {
    owner: NoteOwner,
    trust: NoteTrust<'a>,
    /// Where a rule's globs start.
    folder: Option<&'a Path>,
    /// That of the folder, or of the importing file.
    scope: Option<NoteScope>,
    imports_passed: usize,
}

impl<'a> NoteOrigin<'a> {
    pub fn of_user(trust: NoteTrust<'a>) -> Self {
        Self { owner: NoteOwner::User, trust, folder: None, scope: None, imports_passed: 0 }
    }

    pub fn of_project(folder: &'a Path, trust: NoteTrust<'a>) -> Self {
        Self { owner: NoteOwner::Project, trust, folder: Some(folder), scope: None, imports_passed: 0 }
    }

    pub fn only_for_its_folder(self) -> Self {
        Self { scope: Some(NoteScope { folder: self.folder.map(Path::to_owned), globs: Vec::new() }), ..self }
    }

    fn scope_of(&self, text: &str) -> Option<NoteScope> {
        let globs = markdown::globs(text);
        let own = NoteScope { folder: self.folder.map(Path::to_owned), globs };
        if own.globs.is_empty() { self.scope.clone() } else { Some(own) }
    }
}

pub(super) struct NoteCollector<'a> {
    bounds: NoteBounds<'a>,
    sources: &'a InstructionSources,
    paths: &'a Paths,
    notes: Vec<Note>,
    /// The place in `notes` of each text, by each real file that has it.
    texts: HashMap<PathBuf, usize>,
    /// Likewise, by the digest of the text.
    digests: HashMap<String, usize>,
    /// The real files.
    skills: HashSet<PathBuf>,
    left_out: HashSet<PathBuf>,
    bytes_read: usize,
    imports_tried: usize,
}

impl<'a> NoteCollector<'a> {
    pub fn new(bounds: NoteBounds<'a>, sources: &'a InstructionSources, paths: &'a Paths) -> Self {
        Self {
            bounds,
            sources,
            paths,
            notes: Vec::new(),
            texts: HashMap::new(),
            digests: HashMap::new(),
            skills: HashSet::new(),
            left_out: HashSet::new(),
            bytes_read: 0,
            imports_tried: 0,
        }
    }

    pub fn into_notes(self) -> Vec<Note> {
        self.notes
    }

    pub fn add_file(&mut self, path: &Path, origin: &NoteOrigin) {
        let Some(real) = host::resolve(path) else { return };
        if let Some(&known) = self.texts.get(&real) {
            if self.widen(known, origin) {
                self.add_imports(known, path, &real, origin);
            }
            return;
        }
        // UTF-16 takes two bytes for one.
        let most_bytes = self.sources.max_bytes.saturating_mul(2).saturating_add(HEAD_BYTES);
        let Some(mut found) = self.read(path, &real, origin, most_bytes) else { return };
        let digest = text::digest(found.text.as_bytes());
        let place = if let Some(&known) = self.digests.get(&digest) {
            self.widen(known, origin);
            self.leave_out(path, origin.owner, format!("{} has the same text", self.notes[known].path.display()));
            known
        } else {
            if found.is_whole {
                self.digests.insert(digest, self.notes.len());
            }
            found.scopes.extend(origin.scope_of(&found.text));
            let is_agents = origin.trust == NoteTrust::ReadByAgent;
            let content = if is_agents { NoteContent::ReadByAgent(found) } else { NoteContent::Text(found) };
            let may_open = !is_agents || self.bounds.objection(path, &real, NoteTrust::User).is_none();
            let places = if may_open { self.bounds.places_of_file(path, &real) } else { Vec::new() };
            self.notes.push(Note { path: real.clone(), owner: origin.owner, content, places });
            self.notes.len() - 1
        };
        self.texts.insert(real.clone(), place);
        self.add_imports(place, path, &real, origin);
    }

    /// Has a known text apply where it is named again. Tells whether that is news.
    fn widen(&mut self, known: usize, origin: &NoteOrigin) -> bool {
        let NoteContent::Text(NoteText { text, scopes, .. }) = &mut self.notes[known].content else { return false };
        if scopes.is_empty() {
            return false;
        }
        let Some(scope) = origin.scope_of(text) else {
            scopes.clear();
            return true;
        };
        let is_covered = scopes.iter().any(|known| known.covers(&scope));
        if !is_covered {
            scopes.push(scope);
        }
        !is_covered
    }

    fn add_imports(&mut self, importer: usize, named_as: &Path, real: &Path, origin: &NoteOrigin) {
        let is_exempt = |ending: &String| named_as.to_string_lossy().ends_with(ending);
        if self.sources.import_depth == 0 || self.sources.no_imports_in.iter().any(is_exempt) {
            return;
        }
        let Some(NoteText { text, .. }) = text_of(&self.notes[importer]) else { return };
        let trust = match origin.trust {
            NoteTrust::ReadByAgent => NoteTrust::ReadByAgent,
            // A file of the project is the project's, whoever has led to it.
            NoteTrust::User if !self.bounds.is_in_project(real) => NoteTrust::User,
            NoteTrust::User | NoteTrust::Above(_) | NoteTrust::Project => NoteTrust::Project,
        };
        let imported =
            NoteOrigin { trust, scope: origin.scope_of(text), imports_passed: origin.imports_passed + 1, ..*origin };
        let folder = real.with_file_name("");
        for name in markdown::imports(text) {
            self.imports_tried += 1;
            if self.imports_tried > MOST_IMPORTS {
                return self.add_unsearched(real, origin.owner, "its imports".into());
            }
            let path = without_dots(&folder.join(self.paths.expand(&name)));
            // The agent follows none of its own imports out of the folder.
            let is_followed = trust != NoteTrust::ReadByAgent || path.starts_with(&folder);
            if !is_followed || (self.bounds.caller_may_read(&path) && !path.is_file()) {
                continue;
            }
            if imported.imports_passed <= self.sources.import_depth {
                self.add_file(&path, &imported);
            } else if !self.texts.contains_key(&path) {
                self.leave_out(&path, origin.owner, "it is imported too many times over".into());
            }
        }
    }

    /// `collection` is the folder of skills, if that is the user's.
    pub fn add_skill(&mut self, path: &Path, collection: Option<&Path>) {
        let Some(real) = host::resolve(path).filter(|real| !self.skills.contains(real)) else { return };
        let origin = match collection {
            Some(_) => NoteOrigin::of_user(NoteTrust::User),
            None => NoteOrigin::of_project(path, NoteTrust::Project),
        };
        let Some(head) = self.read(path, &real, &origin, HEAD_BYTES) else { return };
        let (name, description) = markdown::skill_summary(path, &head.text);
        let places = collection.map(|collection| self.bounds.places_of_skill(path, &real, collection));
        self.skills.insert(real.clone());
        let content = NoteContent::Skill { name, description };
        self.notes.push(Note { path: real, owner: origin.owner, content, places: places.unwrap_or_default() });
    }

    /// Such a folder's files are for the skill to name.
    pub fn is_part_of_skill(&self, folder: &Path) -> bool {
        folder.ancestors().any(|outer| self.skills.contains(&outer.join(SKILL_FILE)))
    }

    pub fn add_unsearched(&mut self, path: &Path, owner: NoteOwner, missed: String) {
        let is_said = |note: &Note| note.path == path && matches!(note.content, NoteContent::NotSearched(_));
        if !self.notes.iter().any(is_said) {
            self.notes.push(Note {
                path: path.into(),
                owner,
                content: NoteContent::NotSearched(missed),
                places: vec![],
            });
        }
    }

    /// `None` for a file that is blank or left out.
    fn read(&mut self, path: &Path, real: &Path, origin: &NoteOrigin, most_bytes: usize) -> Option<NoteText> {
        let most_bytes = if self.bytes_read > MOST_READ_BYTES { HEAD_BYTES } else { most_bytes };
        let outcome = match self.bounds.objection(path, real, origin.trust) {
            Some(objection) => Err(objection.into()),
            None => read_start(real, most_bytes).map_err(|cause| format!("it cannot be read: {cause}")),
        };
        match outcome {
            Ok(found) => {
                self.bytes_read += found.text.len();
                (!found.text.trim().is_empty()).then_some(found)
            }
            Err(reason) => {
                self.leave_out(path, origin.owner, reason);
                None
            }
        }
    }

    fn leave_out(&mut self, path: &Path, owner: NoteOwner, reason: String) {
        if self.left_out.insert(path.to_owned()) {
            self.notes.push(Note { path: path.into(), owner, content: NoteContent::LeftOut(reason), places: vec![] });
        }
    }
}

fn text_of(note: &Note) -> Option<&NoteText> {
    match &note.content {
        NoteContent::Text(text) | NoteContent::ReadByAgent(text) => Some(text),
        _ => None,
    }
}

fn read_start(file: &Path, most_bytes: usize) -> io::Result<NoteText> {
    let mut bytes = Vec::new();
    std::fs::File::open(file)?.take(most_bytes as u64).read_to_end(&mut bytes)?;
    let text = text::decode(&bytes).0;
    if text.contains('\0') {
        return Err(io::Error::other("it is not text"));
    }
    Ok(NoteText { text, is_whole: bytes.len() < most_bytes, scopes: Vec::new() })
}
