//! What `uninstall` needs to give a file back byte for byte.
//!
//! Parents keep keys in their config, so a receipt is no copy. It holds positions in the edited file,
//! and white space.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disk::{self, Staged};
use crate::config::Paths;
use crate::task::{Result, text};

#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    pub is_new_file: bool,
    /// Those that were made for the file.
    pub directories: Vec<PathBuf>,
    /// Of the text that errand wrote.
    digest: String,
    original: Option<Vec<Piece>>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Piece {
    Written(Range<usize>),
    Space(char),
}

impl Receipt {
    /// Without one, errand's settings are still found and removed; only the layout around them may differ.
    pub fn load(file: &Path, paths: &Paths) -> Self {
        let bytes = std::fs::read(location(file, paths)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    pub fn save(&self, file: &Path, paths: &Paths) -> Result<()> {
        let path = location(file, paths);
        let json = serde_json::to_string(self).map_err(|cause| disk::unwritable(&path, cause))?;
        disk::create_directory(path.parent().expect("a file is in a directory"))?;
        Staged::new(&path, disk::read(&path)?.as_deref(), Some(&json))?.commit()
    }

    pub fn discard(file: &Path, paths: &Paths) {
        let _ = std::fs::remove_file(location(file, paths));
    }

    pub fn remember(&mut self, original: Option<&str>, written: &str) {
        self.digest = text::digest(written.as_bytes());
        self.original = original.and_then(|original| pieces(original, written));
    }

    /// The text from before the first install, if nobody has changed the file since errand did.
    pub fn restore(&self, current: &str) -> Option<String> {
        if self.digest != text::digest(current.as_bytes()) {
            return None;
        }
        let mut original = String::new();
        for piece in self.original.as_ref()? {
            match piece {
                Piece::Written(range) => original.push_str(current.get(range.clone())?),
                Piece::Space(space) => original.push(*space),
            }
        }
        Some(original)
    }
}

/// Installing only adds text and changes spacing, so the rest of the original is there, in order.
fn pieces(original: &str, written: &str) -> Option<Vec<Piece>> {
    let mut pieces = Vec::new();
    let mut position = 0;
    for character in original.chars() {
        let rest = &written[position..];
        if character.is_whitespace() && !rest.starts_with(character) {
            pieces.push(Piece::Space(character));
            continue;
        }
        let start = position + rest.find(character)?;
        position = start + character.len_utf8();
        match pieces.last_mut() {
            Some(Piece::Written(range)) if range.end == start => range.end = position,
            _ => pieces.push(Piece::Written(start..position)),
        }
    }
    Some(pieces)
}

fn location(file: &Path, paths: &Paths) -> PathBuf {
    paths.state_root.join("installs").join(text::digest(file.as_os_str().as_encoded_bytes())).with_extension("json")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_original_comes_back_after_any_additions(parts in prop::collection::vec(("[ab{é \r\n]{0,6}", "[ab,\t ]{0,6}"), 0..8)) {
            let original: String = parts.iter().map(|(kept, _)| kept.as_str()).collect();
            let written: String = parts.iter().map(|(kept, added)| kept.replace('\r', "") + added).collect();
            let mut receipt = Receipt::default();
            receipt.remember(Some(&original), &written);
            let receipt: Receipt = serde_json::from_str(&serde_json::to_string(&receipt).unwrap()).unwrap();
            prop_assert_eq!(receipt.restore(&written), Some(original));
            prop_assert_eq!(receipt.restore(&format!("{written} ")), None);
        }
    }
}
