use std::io::Read;
use std::path::{Path, PathBuf};

use crate::host;
use crate::task::limits::INSTRUCTION_BYTES;
use crate::task::text;

const FILE_NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

/// A repository's notes for agents.
#[derive(Clone, Debug)]
pub struct Instructions {
    pub path: PathBuf,
    pub text: String,
}

/// The instruction files from the work tree's root down to the directory.
pub fn instructions(directory: &Path, home: &Path, may_read: impl Fn(&Path) -> bool) -> Vec<Instructions> {
    let root = host::work_tree(directory).filter(|root| !home.starts_with(root)).unwrap_or(directory);
    let folders: Vec<&Path> = directory.ancestors().take_while(|folder| folder.starts_with(root)).collect();
    let mut found: Vec<Instructions> = Vec::new();
    let mut room = INSTRUCTION_BYTES;
    for path in folders.iter().rev().flat_map(|folder| FILE_NAMES.map(|name| folder.join(name))) {
        let Some(mut text) = read(&path, root, room, &may_read) else { continue };
        if text.trim().is_empty() || found.iter().any(|earlier| earlier.text == text) {
            continue;
        }
        if text.len() > room {
            text = format!("{}\n[cut here; the file has the rest]", text::cut(&text, room));
        }
        room = room.saturating_sub(text.len());
        found.push(Instructions { path, text });
    }
    found
}

/// A link may lead to another Markdown file of the repository, but not to a key or a `.env`.
fn read(path: &Path, root: &Path, room: usize, may_read: impl Fn(&Path) -> bool) -> Option<String> {
    let is_note = |target: &PathBuf| {
        let is_markdown = target.is_file() && target.extension().is_some_and(|ending| ending == "md");
        is_markdown && target.starts_with(root) && may_read(path) && may_read(target)
    };
    let file = std::fs::File::open(path.canonicalize().ok().filter(is_note)?).ok()?;
    let mut bytes = Vec::new();
    // UTF-16 takes two bytes for one.
    file.take(2 * room as u64 + 8).read_to_end(&mut bytes).ok()?;
    Some(text::decode(&bytes).0)
}
