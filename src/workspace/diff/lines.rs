//! The lines of the code that a diff was taken of.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::HiddenAround;
use crate::host;
use crate::task::{AttachedDiff, DiffContent, DiffTarget, LineSource, Omission, Result, text};
use crate::workspace::files::Below;
use crate::workspace::git::{Git, GitProgram};
use crate::workspace::{names, tree};

/// No line is shown of a larger file.
const LARGEST_FILE: u64 = 8 << 20;

/// Where a whole file is read from.
#[derive(Clone, PartialEq, Eq, Hash)]
enum ReviewedFile {
    /// A name such as `HEAD:./file`.
    Object(String),
    Disk(PathBuf),
}

enum WantedLine<'a> {
    Known(&'a str),
    In(ReviewedFile, u64),
}

/// The text of each line, given by its file from the directory and its number. `None` if it does not exist, or must
/// not be shown. A changed file's lines are those that the diff had, whatever the user has edited since.
pub async fn reviewed_lines(
    program: &GitProgram,
    directory: &Path,
    diff: &AttachedDiff,
    places: &[(&str, u64)],
    hidden_around: HiddenAround<'_>,
) -> Result<Vec<Option<String>>> {
    let may_show =
        |path: &str| hidden_around(path.as_ref()).is_none() && !names::looks_secret(directory, path.as_ref());
    let wanted: Vec<_> =
        places.iter().map(|(path, line)| locate(directory, diff, path, *line).filter(|_| may_show(path))).collect();
    let sources = wanted.iter().filter_map(|wanted| match wanted {
        Some(WantedLine::In(source, _)) => Some(source),
        _ => None,
    });
    let files = read_files(&program.open(directory).await?, directory, sources).await?;
    let text_of = |wanted: &Option<WantedLine>| match wanted.as_ref()? {
        WantedLine::Known(code) => Some((*code).to_owned()),
        WantedLine::In(source, line) => {
            files.get(source)?.lines().nth(usize::try_from(*line).ok()?.checked_sub(1)?).map(String::from)
        }
    };
    Ok(wanted.iter().map(text_of).collect())
}

fn locate<'a>(directory: &Path, diff: &'a AttachedDiff, path: &str, line: u64) -> Option<WantedLine<'a>> {
    let is_plain = |step| matches!(step, std::path::Component::Normal(name) if name != ".git");
    if line == 0 || path.contains(char::is_control) || !Path::new(path).components().all(is_plain) {
        return None;
    }
    let object = |revision: &str, path: &str| ReviewedFile::Object(format!("{revision}:./{path}"));
    for file in &diff.files {
        match file.line_source(line).filter(|_| file.path == path) {
            Some(LineSource::Patch(code)) => return Some(WantedLine::Known(code)),
            // A submodule's old files are in a repository of their own.
            Some(LineSource::OldFile(_)) if host::work_tree(&directory.join(path)) != host::work_tree(directory) => {
                break;
            }
            Some(LineSource::OldFile(line)) => {
                return Some(WantedLine::In(
                    object(&diff.comparison.from, file.old_path.as_deref().unwrap_or(path)),
                    line,
                ));
            }
            None if file.content == DiffContent::LeftOut(Omission::Hidden)
                && Path::new(path).starts_with(&file.path) =>
            {
                return None;
            }
            None => {}
        }
    }
    let source = match &diff.comparison.to {
        DiffTarget::WorkTree => ReviewedFile::Disk(path.into()),
        DiffTarget::Index => object("", path),
        DiffTarget::Commit(commit) => object(commit, path),
    };
    Some(WantedLine::In(source, line))
}

async fn read_files<'s>(
    git: &Git,
    directory: &Path,
    sources: impl Iterator<Item = &'s ReviewedFile>,
) -> Result<HashMap<ReviewedFile, String>> {
    let mut objects = Vec::new();
    let mut on_disk = Vec::new();
    let mut below = Below::new(directory);
    for source in sources {
        match source {
            ReviewedFile::Object(name) if !objects.contains(name) => objects.push(name.clone()),
            ReviewedFile::Disk(path) if !on_disk.contains(path) => {
                let found = below.file(path).ok().flatten();
                on_disk
                    .extend(found.filter(|found| found.is_file() && found.len() <= LARGEST_FILE).map(|_| path.clone()));
            }
            _ => {}
        }
    }
    let (contents, ignored) = tokio::try_join!(tree::read_objects(git, &objects), git.ignored_by_rules(&on_disk))?;
    let stored = objects.into_iter().map(ReviewedFile::Object).zip(contents);
    // An ignored file is no part of the code, and may be a secret.
    let read = on_disk.into_iter().filter(|path| !ignored.contains(path)).map(|path| {
        let bytes = std::fs::read(directory.join(&path)).ok();
        (ReviewedFile::Disk(path), bytes)
    });
    Ok(stored.chain(read).filter_map(|(source, bytes)| Some((source, text::decode(&bytes?).0))).collect())
}
