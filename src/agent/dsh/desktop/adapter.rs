//! What the adapter in DSH can do, and the session that holds a task to its terms there.

use serde_json::{Value, json};

use super::bridge::Bridge;
use super::client::DshClient;
use super::messages::{DshConnectionInfo, DshExtra, DshProtocolNumber, DshSessionParams};
use crate::agent::dsh::messages::decode;
use crate::agent::dsh::tools;
use crate::policy::{Handshake, Payer, Turn};
use crate::task::{Access, Code, Error, Result, ToolKind};

pub struct DshAdapter {
    pub info: DshConnectionInfo,
}

impl DshAdapter {
    pub async fn meet(client: &DshClient) -> Result<Self> {
        const SUBJECT: &str = "reply to `connection_info`";
        let info: Value = client.call("connection_info", json!({})).await?;
        // The number comes first, since another protocol may have other fields.
        let DshProtocolNumber { protocol } = decode(SUBJECT, info.clone())?;
        if protocol != 1 {
            let message = format!("the adapter in DSH speaks protocol {protocol}, and errand speaks 1");
            return Err(Error::new(Code::UnsupportedVersion, message).hint(PLUGIN_HINT));
        }
        Ok(Self { info: decode(SUBJECT, info)? })
    }

    pub fn has(&self, extra: DshExtra) -> bool {
        self.info.extras.contains(&extra)
    }

    pub fn handshake(&self) -> Handshake {
        Handshake {
            version: Some(self.info.adapter.trim_start_matches("dsh-v").into()),
            payer: Payer::Login("the running DSH's own login".into()),
            models: self.info.catalog.offered(),
        }
    }

    /// The params of `create_session`, or the refusal of what this adapter could only drop.
    pub fn session_for<'a>(&self, turn: &'a Turn, bridge: &Bridge) -> Result<DshSessionParams<'a>> {
        let needs = [
            (turn.model.is_some(), DshExtra::Model, "choose a model"),
            (turn.effort.is_some(), DshExtra::Effort, "choose an effort"),
            (turn.is_capped, DshExtra::Usage, "report usage, so no cap or budget can be enforced"),
            (turn.access == Access::Write, DshExtra::Directory, "edit a task's workspace"),
        ];
        if let Some((.., action)) = needs.iter().find(|(is_needed, extra, _)| *is_needed && !self.has(*extra)) {
            return Err(Error::new(Code::Unsupported, format!("the adapter in DSH cannot {action}"))
                .hint(format!("Do without that, or use the `dsh` provider. {PLUGIN_HINT}")));
        }
        let most = bridge.config.max_prompt_bytes;
        if turn.prompt.len() > most {
            let message = format!("the prompt has {} bytes, and the DSH bridge takes {most}", turn.prompt.len());
            return Err(Error::new(Code::InputTooLarge, message).hint("Shorten it, or use the `dsh` provider."));
        }
        let mut params = self.place(turn, bridge)?;
        let tools = self.tools(turn, bridge)?;
        if self.has(DshExtra::Tools) {
            params.tools = Some(tools);
            params.permission_mode = Some(tools::permission_mode(turn));
        }
        params.preset = turn.preset.as_deref();
        params.model = turn.model.as_deref();
        params.effort = turn.effort.as_deref();
        Ok(params)
    }

    /// The task's own directory where the adapter takes one, and else a worktree that the adapter makes.
    fn place<'a>(&self, turn: &'a Turn, bridge: &Bridge) -> Result<DshSessionParams<'a>> {
        match (&turn.directory, &turn.revision) {
            (None, None) => Ok(DshSessionParams::default()),
            (None, Some(_)) => Err(Error::invalid("`ref` needs a task that may read", "Ask for `read` access.")),
            // A write task's workspace is already at its `ref`.
            (Some(directory), revision)
                if self.has(DshExtra::Directory) && (revision.is_none() || turn.access == Access::Write) =>
            {
                Ok(DshSessionParams { directory: Some(directory), ..Default::default() })
            }
            (Some(root), revision) if bridge.config.repositories.contains(root) => {
                Ok(DshSessionParams { repository: Some(root), revision: revision.as_deref(), ..Default::default() })
            }
            (Some(directory), _) => Err(Error::new(
                Code::DirectoryNotAllowed,
                format!("{} is not one of the repositories that the DSH bridge may check out", directory.display()),
            )
            .hint(format!(
                "Give the root of a repository that `repositories` lists in {}. Restart DSH after adding one.",
                bridge.config_file.display()
            ))),
        }
    }

    /// The allowed tools that the access covers. A plain adapter gives every session all of them.
    fn tools(&self, turn: &Turn, bridge: &Bridge) -> Result<Vec<String>> {
        let access = turn.access;
        let config = bridge.config_file.display();
        let covered = tools::within(turn);
        let refuse = |message: String, hint: String| Err(Error::new(Code::AccessNotAllowed, message).hint(hint));
        let (within, beyond): (Vec<_>, Vec<_>) =
            self.info.allowed_tools.iter().cloned().partition(|name| covered.contains(&name.as_str()));
        if !self.has(DshExtra::Tools) && !beyond.is_empty() {
            return refuse(
                format!("the adapter in DSH gives every task {}, which is beyond `{access}` access", beyond.join(", ")),
                format!("Remove that from `allowedTools` in {config}, and restart DSH. {PLUGIN_HINT}"),
            );
        }
        let needed = match access {
            Access::None => return Ok(within),
            Access::Read => ToolKind::Read,
            Access::Write => ToolKind::Edit,
        };
        if !within.iter().any(|name| tools::kind(name) == needed) {
            return refuse(
                format!("the DSH bridge allows no tool that a `{access}` task needs"),
                format!("Add {} to `allowedTools` in {config}, and restart DSH.", json!(covered)),
            );
        }
        Ok(within)
    }
}

pub const PLUGIN_HINT: &str = "errand's own plugin (`errand install dsh-desktop`) can take that adapter's place.";
