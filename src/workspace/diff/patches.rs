//! Reads the patches of the files that may be sent. git is given only their names, so it prints no other's text.

use std::collections::{HashMap, HashSet};

use super::changed::{ChangedFile, Checkout};
use super::diff_arguments;
use crate::task::limits::ATTACHED_FILE_BYTES;
use crate::task::{Code, DiffContent, DiffTarget, Error, Omission, Result};
use crate::workspace::git::failure;

const HEADER: &str = "diff --git ";
/// git takes a larger file for binary, and does not read it.
const LARGEST_COMPARED: u64 = 2 << 20;
const MOST_OUTPUT: usize = 128 << 20;

/// One for each file, in their order.
pub(super) async fn read(checkout: &Checkout<'_>, changed: &mut [ChangedFile]) -> Result<Vec<DiffContent>> {
    let folder = checkout.prefix.join("");
    let sides = ["a", "b"].map(|side| format!("{side}/{}", folder.display()));
    let printed = match print(checkout, changed, &sides).await {
        Err(error) if error.code == Code::GitFailed => {
            leave_out_unfetched(checkout, changed).await?;
            print(checkout, changed, &sides).await?
        }
        printed => printed?,
    };
    let mut sections = sections(&printed);
    let content = |file: &ChangedFile| {
        let old_path = file.entry.old_path().unwrap_or(file.entry.path());
        let header = format!("{HEADER}{}{} {}{}", sides[0], old_path.display(), sides[1], file.entry.path().display());
        let is_binary = |patch: &str| patch.lines().any(|line| line.starts_with("Binary files "));
        match (file.omission, sections.remove(&unquoted(&header))) {
            (Some(omission), _) => DiffContent::LeftOut(omission),
            (None, None) => DiffContent::LeftOut(Omission::NoRoom),
            (None, Some(patch)) if is_binary(&patch) && file.bytes <= Some(LARGEST_COMPARED) => {
                DiffContent::LeftOut(Omission::Binary)
            }
            (None, Some(patch)) if is_binary(&patch) || patch.len() > ATTACHED_FILE_BYTES => {
                DiffContent::LeftOut(Omission::Large)
            }
            (None, Some(patch)) => DiffContent::Patch(patch),
        }
    };
    Ok(changed.iter().map(content).collect())
}

/// errand lets git fetch nothing, since that runs programs that the repository names.
async fn leave_out_unfetched(checkout: &Checkout<'_>, changed: &mut [ChangedFile]) -> Result<()> {
    let mut arguments = vec!["rev-list", "--objects", "--no-walk", "--missing=print", &checkout.comparison.from];
    if let DiffTarget::Commit(to) = &checkout.comparison.to {
        arguments.push(to);
    }
    let objects = checkout.git.lines(&arguments, &[]).await?;
    let missing: HashSet<&str> = objects.iter().filter_map(|line| line.strip_prefix('?')).collect();
    for file in changed {
        if file.entry.before.iter().chain(&file.entry.after).any(|version| missing.contains(version.id.as_str())) {
            file.omission = Some(Omission::NotFetched);
        }
    }
    Ok(())
}

async fn print(checkout: &Checkout<'_>, changed: &[ChangedFile], [old, new]: &[String; 2]) -> Result<String> {
    let wanted = changed.iter().filter(|file| file.omission.is_none()).flat_map(|file| file.entry.paths());
    let mut options = vec![format!("--src-prefix={old}"), format!("--dst-prefix={new}"), "--".into()];
    let without_names = options.len();
    options.extend(wanted.map(|path| format!(":(literal){}", path.display())));
    if options.len() == without_names {
        return Ok(String::new());
    }
    let mut arguments = diff_arguments(&checkout.comparison);
    arguments.extend(["--relative", "--abbrev", "--unified=3"]);
    arguments.extend(options.iter().map(String::as_str));
    let mut git = checkout.git.clone();
    git.set("core.bigFileThreshold", &LARGEST_COMPARED.to_string());
    git.set("diff.suppressBlankEmpty", "false");
    let output = git.output(&arguments, MOST_OUTPUT).await?;
    match output.status {
        Some(status) if status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Some(_) => Err(failure("diff", &output.stderr)),
        None => Err(Error::new(Code::InputTooLarge, "the changed files' patches are over 128 MiB")
            .hint("Name a nearer revision or a subdirectory.")),
    }
}

/// Each file's part by its header. A file that becomes a symlink has two parts with one header.
fn sections(patch: &str) -> HashMap<String, String> {
    let mut sections = HashMap::<String, String>::new();
    let mut section = &mut String::new();
    for line in patch.split_inclusive('\n') {
        if line.starts_with(HEADER) {
            section = sections.entry(unquoted(line.trim_end_matches('\n'))).or_default();
        }
        section.push_str(line);
    }
    sections
}

/// git quotes a name that has one of these.
fn unquoted(header: &str) -> String {
    header.replace('\t', "t").replace('\n', "n").replace('\r', "r").replace(['"', '\\'], "")
}
