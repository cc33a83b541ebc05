//! What the task tools do with an agent's own threads.

use std::path::PathBuf;

use rmcp::model::{CallToolResult, JsonObject};
use serde::Deserialize;
use serde_json::json;

use super::calls::{Call, MOST_LISTED, parse};
use crate::task::{Error, Request, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListParams {
    threads_in: PathBuf,
    provider: Option<String>,
    limit: Option<u32>,
}

impl Call<'_> {
    pub(super) async fn list_threads(&self, params: ListParams) -> Result<CallToolResult> {
        let mut listed = self
            .router
            .conversations()
            .threads(params.provider.as_deref(), Some(&params.threads_in), &self.caller)
            .await?;
        listed.threads.truncate(params.limit.unwrap_or(20).min(MOST_LISTED) as usize);
        let mut reply = json!(listed);
        reply["trust"] = "untrusted".into();
        Ok(CallToolResult::structured(reply))
    }

    /// Reads `task_start`'s arguments. A `thread_id` is imported, and the task continues it.
    pub(super) async fn start_request(&self, mut arguments: JsonObject) -> Result<Request> {
        let thread = arguments.remove("thread_id");
        let mut request: Request = parse(arguments)?;
        let Some(thread) = thread.filter(|thread| !thread.is_null() && thread != "") else { return Ok(request) };
        let Some(thread) = thread.as_str().filter(|_| request.options.earlier().is_none()) else {
            return Err(Error::invalid(
                "`thread_id` is an id, in place of `continue_from` and `fork`",
                "Give one of them.",
            ));
        };
        let conversation = self
            .router
            .conversations()
            .import_one(request.head.provider.as_deref(), request.options.cwd.as_deref(), thread, &self.caller)
            .await?;
        request.options.continue_from = Some(conversation.id);
        Ok(request)
    }
}
