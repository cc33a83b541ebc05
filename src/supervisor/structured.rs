//! Holds a task's answer to its output schema, with one retry.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::oneshot;

use super::transcript::Transcript;
use crate::policy::schema;
use crate::task::Result;

/// A schema can be written to take for ever, and the deadline and a cancel must still be heard.
const VALIDATION_LIMIT: Duration = Duration::from_secs(10);

pub struct Structured<'a> {
    schema: Option<&'a Value>,
    has_retried: bool,
}

impl<'a> Structured<'a> {
    pub fn new(schema: Option<&'a Value>) -> Self {
        Self { schema, has_retried: false }
    }

    /// Makes a fitting answer bare JSON. For the first one that does not fit, returns the prompt to retry with.
    pub async fn review(&mut self, transcript: &mut Transcript) -> Result<Option<String>> {
        let Some(schema) = self.schema.cloned() else { return Ok(None) };
        let (answer, (reply, verdict)) = (transcript.answer().to_owned(), oneshot::channel());
        std::thread::spawn(move || reply.send(schema::conform(&schema, &answer)));
        let verdict = tokio::time::timeout(VALIDATION_LIMIT, verdict).await.ok().and_then(Result::ok);
        match verdict.ok_or_else(|| schema::mismatch("checking it took too long"))? {
            Ok(json) => {
                transcript.replace_answer(&json);
                Ok(None)
            }
            Err(problem) if std::mem::replace(&mut self.has_retried, true) => Err(schema::mismatch(&problem)),
            Err(problem) => {
                transcript.note(crate::task::EventKind::Notice, None, &format!("asking again, since {problem}"));
                Ok(Some(schema::correction(&problem)))
            }
        }
    }
}
