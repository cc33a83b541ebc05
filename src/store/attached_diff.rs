//! The diff that went with a task's prompt. A follow-up is told it again, and a review's findings are held against it.

use serde::{Deserialize, Serialize};

use super::{Part, Store, to_json};
use crate::task::{AttachedDiff, DiffContent, Result, Secrets};

/// A result names this many of the changes that were not sent.
const NAMED_IN_RESULT: usize = 10;

pub struct StoredDiff {
    diff: AttachedDiff,
    summary: DiffSummary,
}

/// Apart from the diff, which is large and which few readers need.
#[derive(Default, Serialize, Deserialize)]
pub struct DiffSummary {
    pub digest: Option<String>,
    pub left_out: Vec<String>,
}

impl StoredDiff {
    pub fn new(mut diff: AttachedDiff, secrets: &Secrets) -> Self {
        let digest = Some(diff.digest.clone());
        for file in &mut diff.files {
            if let DiffContent::Patch(patch) = &mut file.content {
                *patch = secrets.scrub(patch);
            }
        }
        diff.commits.iter_mut().for_each(|message| *message = secrets.scrub(message));
        let mut left_out = diff.left_out();
        if left_out.len() > NAMED_IN_RESULT {
            left_out.truncate(NAMED_IN_RESULT);
            left_out.push("and more, which a dry run lists".into());
        }
        Self { diff, summary: DiffSummary { digest, left_out } }
    }
}

impl Store {
    pub(super) fn put_attached_diff(&self, seq: i64, stored: &StoredDiff) -> Result<()> {
        self.put_text(seq, Part::AttachedDiff, &to_json(&stored.diff))?;
        self.put_text(seq, Part::DiffSummary, &to_json(&stored.summary))
    }

    pub fn attached_diff(&self, seq: i64) -> Result<Option<AttachedDiff>> {
        self.part(seq, Part::AttachedDiff)
    }

    pub fn diff_summary(&self, seq: i64) -> Result<DiffSummary> {
        Ok(self.part(seq, Part::DiffSummary)?.unwrap_or_default())
    }
}
