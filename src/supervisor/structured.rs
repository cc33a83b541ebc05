//! Holds a task's answer to its output schema, with one retry.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::oneshot;

use super::transcript::Transcript;
use crate::policy::schema;
use crate::task::{EventKind, Result};

/// A schema can be written to take for ever.
const VALIDATION_LIMIT: Duration = Duration::from_secs(10);

pub enum SchemaVerdict {
    /// With the answer as bare JSON.
    Fits(String),
    /// With what is wrong.
    Misfits(String),
    TookTooLong,
}

/// On a thread that nothing waits for, so that the deadline and a cancel are still heard.
pub async fn validate(schema: Value, answer: String) -> SchemaVerdict {
    let (reply, conformed) = oneshot::channel();
    std::thread::spawn(move || reply.send(schema::conform(&schema, &answer)));
    match tokio::time::timeout(VALIDATION_LIMIT, conformed).await {
        Ok(Ok(Ok(json))) => SchemaVerdict::Fits(json),
        Ok(Ok(Err(problem))) => SchemaVerdict::Misfits(problem),
        _ => SchemaVerdict::TookTooLong,
    }
}

#[derive(Default)]
pub struct SchemaReview {
    has_retried: bool,
}

impl SchemaReview {
    /// Makes a fitting answer bare JSON. For the first one that does not fit, returns the prompt to retry with.
    pub fn retry_prompt(&mut self, verdict: SchemaVerdict, transcript: &mut Transcript) -> Result<Option<String>> {
        match verdict {
            SchemaVerdict::Fits(json) => {
                transcript.replace_answer(&json);
                Ok(None)
            }
            SchemaVerdict::TookTooLong => Err(schema::mismatch("checking it took too long")),
            SchemaVerdict::Misfits(problem) if self.has_retried => Err(schema::mismatch(&problem)),
            SchemaVerdict::Misfits(problem) => {
                self.has_retried = true;
                transcript.note(EventKind::Notice, None, &format!("asking again, since {problem}"));
                Ok(Some(schema::correction(&problem)))
            }
        }
    }
}
