//! What the adapter in DSH can do, and the session that holds a task to its terms there.

use serde_json::{Value, json};

use super::bridge::Bridge;
use crate::agent::dsh::{models, tools};
use crate::agent::{items, text};
use crate::policy::{Handshake, Payer, Turn};
use crate::task::{Access, Code, Error, Result, ToolKind};

/// The result of `connection_info`.
pub struct Adapter(pub Value);

impl Adapter {
    pub fn has(&self, extra: &str) -> bool {
        items(&self.0["extras"]).contains(&extra.into())
    }

    pub fn handshake(&self) -> Result<Handshake> {
        if self.0["protocol"] != 1 {
            let message = format!("the adapter in DSH speaks protocol {}, and errand speaks 1", self.0["protocol"]);
            return Err(Error::new(Code::UnsupportedVersion, message).hint(PLUGIN_HINT));
        }
        let version = self.0["adapter"].as_str().map(|adapter| adapter.trim_start_matches("dsh-v").into());
        Ok(Handshake { version, payer: Payer::Login("the running DSH's own login".into()), models: models(&self.0) })
    }

    /// The params of `create_session`, or the refusal of what this adapter could only drop.
    pub fn session_for(&self, turn: &Turn, bridge: &Bridge) -> Result<Value> {
        let needs = [
            (turn.model.is_some(), "model", "choose a model"),
            (turn.effort.is_some(), "effort", "choose an effort"),
            (turn.is_capped, "usage", "report usage, so no cap or budget can be enforced"),
            (turn.access == Access::Write, "directory", "edit a task's workspace"),
        ];
        if let Some((.., action)) = needs.iter().find(|(is_needed, extra, _)| *is_needed && !self.has(extra)) {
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
        if self.has("tools") {
            params["tools"] = json!(tools);
            params["permissionMode"] = json!(tools::permission_mode(turn));
        }
        params["preset"] = json!(turn.preset);
        params["model"] = json!(turn.model);
        params["effort"] = json!(turn.effort);
        Ok(params)
    }

    /// The task's own directory where the adapter takes one, and else a worktree that the adapter makes.
    fn place(&self, turn: &Turn, bridge: &Bridge) -> Result<Value> {
        match (&turn.directory, &turn.revision) {
            (None, None) => Ok(json!({})),
            (None, Some(_)) => Err(Error::invalid("`ref` needs a task that may read", "Ask for `read` access.")),
            // A write task's workspace is already at its `ref`.
            (Some(directory), revision)
                if self.has("directory") && (revision.is_none() || turn.access == Access::Write) =>
            {
                Ok(json!({"directory": directory}))
            }
            (Some(root), revision) if bridge.config.repositories.contains(root) => {
                Ok(json!({"repository": root, "ref": revision}))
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
        let (access, config, covered) = (turn.access, bridge.config_file.display(), tools::within(turn));
        let refuse = |message: String, hint: String| Err(Error::new(Code::AccessNotAllowed, message).hint(hint));
        let (within, beyond): (Vec<_>, Vec<_>) =
            items(&self.0["allowedTools"]).iter().map(text).partition(|name| covered.contains(&name.as_str()));
        if !self.has("tools") && !beyond.is_empty() {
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
