//! What a file's attributes mean for a diff. errand runs none of git's filters, so a filtered file that was only
//! touched looks changed to it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::changed::{ChangedFile, Checkout};
use crate::host;
use crate::task::{Omission, Result};
use crate::workspace::git::{Git, path};
use crate::workspace::{names, tree};

const LFS: &str = "lfs";
/// A filter with one of these in its name keeps the file's text out of the repository on purpose.
const ENCRYPTING: &[&str] = &["crypt", "sops", "vault"];

/// Marks the files that are only to be named, and drops those that LFS would call unchanged.
pub(super) async fn apply_attributes(checkout: &Checkout<'_>, changed: &mut Vec<ChangedFile>) -> Result<()> {
    let git = &checkout.git;
    let paths: Vec<PathBuf> = changed.iter().map(|file| file.entry.path().to_owned()).collect();
    let attributes = git.attributes(&paths, ["filter", "linguist-generated"]).await?;
    let mut in_lfs = Vec::new();
    let mut filtered = Vec::new();
    for (at, [filter, generated]) in attributes.into_iter().enumerate() {
        let file = &mut changed[at];
        let filter = filter.filter(|name| git.has_filter(name));
        if filter.is_some() && is_compared_on_disk(file) {
            let alike = if filter.as_deref() == Some(LFS) { &mut in_lfs } else { &mut filtered };
            alike.push(at);
        }
        let is_asked_for = checkout.paths.iter().any(|asked| Path::new(asked) == paths[at]);
        let is_generated = generated.map_or(names::is_generated_file(&paths[at]), |value| value != "false");
        if filter.is_some_and(|name| name == LFS || ENCRYPTING.iter().any(|word| name.contains(word))) {
            file.omission = Some(Omission::StoredApart);
        } else if is_generated && !is_asked_for {
            file.omission = Some(Omission::Generated);
        }
    }
    if !filtered.is_empty() {
        let sizes = sizes_in_index(git).await?;
        for at in filtered {
            if sizes.get(&paths[at]).copied() == changed[at].bytes {
                changed[at].omission = Some(Omission::PerhapsUnchanged);
            }
        }
    }
    let old_ids = in_lfs.iter().filter_map(|at| changed[*at].entry.before.as_ref()).map(|version| version.id.clone());
    let pointers = tree::read_objects(git, &old_ids.collect::<Vec<_>>()).await?;
    for (at, pointer) in in_lfs.into_iter().zip(pointers).rev() {
        if host::blocking(|| points_to(&pointer.unwrap_or_default(), &checkout.directory.join(&paths[at]))) {
            changed.remove(at);
        }
    }
    Ok(())
}

/// Whether only its contents in the work tree, of which git knows no id, set it apart from the old file.
fn is_compared_on_disk(file: &ChangedFile) -> bool {
    file.entry.before.as_ref().zip(file.entry.after.as_ref()).is_some_and(|(before, after)| {
        before.path == after.path && before.mode == after.mode && after.id.bytes().all(|digit| digit == b'0')
    })
}

/// The size that each file had in the work tree when git last looked.
async fn sizes_in_index(git: &Git) -> Result<HashMap<PathBuf, u64>> {
    let listed = git.bytes(&["ls-files", "-z", "--debug"], &[]).await?;
    // Each name is followed by five lines about it, the last of which is `  size: N\tflags: N`.
    let mut parts = listed.split(|byte| *byte == 0);
    let mut name = parts.next().unwrap_or_default();
    let mut sizes = HashMap::new();
    for part in parts {
        let mut lines = part.splitn(6, |byte| *byte == b'\n').skip(4);
        let size = lines.next().and_then(|line| str::from_utf8(line).ok()?.split_whitespace().nth(1)?.parse().ok());
        sizes.extend(size.map(|size| (path(name), size)));
        name = lines.next().unwrap_or_default();
    }
    Ok(sizes)
}

fn points_to(pointer: &[u8], file: &Path) -> bool {
    let hash = || {
        let mut reader = BufReader::with_capacity(1 << 20, File::open(file)?);
        let mut hasher = Sha256::new();
        while let bytes @ [_, ..] = reader.fill_buf()? {
            let read = bytes.len();
            hasher.update(bytes);
            reader.consume(read);
        }
        std::io::Result::Ok(base16ct::lower::encode_string(&hasher.finalize()))
    };
    hash().is_ok_and(|hash| String::from_utf8_lossy(pointer).contains(&format!("oid sha256:{hash}")))
}
