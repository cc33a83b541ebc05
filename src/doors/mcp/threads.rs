//! What the task tools do with an agent's own threads.

use std::path::Path;

use rmcp::model::{CallToolResult, JsonObject};
use serde_json::json;

use super::calls::Call;
use super::params::parse;
use crate::task::{Error, Request, Result};

const USUALLY_LISTED: u32 = 20;

impl Call<'_> {
    pub(super) async fn list_threads(
        &self,
        provider: Option<&str>,
        directory: &Path,
        limit: Option<u32>,
    ) -> Result<CallToolResult> {
        let scope = self.scope()?;
        let mut listed =
            self.router.conversations().within(&scope).threads(provider, Some(directory), &self.caller).await?;
        listed.threads.truncate(limit.unwrap_or(USUALLY_LISTED) as usize);
        let mut reply = json!(listed);
        reply["trust"] = "untrusted".into();
        Ok(CallToolResult::structured(reply))
    }

    /// Reads `task_start`'s arguments. A `thread_id` is imported, and the task continues it.
    pub(super) async fn start_request(&self, mut arguments: JsonObject) -> Result<Request> {
        let thread = arguments.remove("thread_id");
        let mut request: Request = parse(arguments)?;
        let Some(thread) = thread.filter(|thread| !thread.is_null() && thread != "") else { return Ok(request) };
        let (Some(thread), None) = (thread.as_str(), request.options.earlier()) else {
            return Err(Error::invalid(
                "`thread_id` is an id, in place of `continue_from` and `fork`",
                "Give one of them.",
            ));
        };
        let scope = self.scope()?;
        let conversation = self
            .router
            .conversations()
            .within(&scope)
            .import_one(request.head.provider.as_deref(), request.options.cwd.as_deref(), thread, &self.caller)
            .await?;
        request.options.continue_from = Some(conversation.id);
        Ok(request)
    }
}
