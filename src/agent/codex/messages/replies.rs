//! The results of errand's requests.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{CodexEnvironment, CodexItem};

/// Of `initialize`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexServerInfo {
    /// Reads `errand/0.177.4 (Debian …`.
    pub user_agent: String,
    /// A Codex that is too old to send it must be refused for its version.
    pub codex_home: Option<PathBuf>,
}

/// Of `getAuthStatus`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexAuthStatus {
    /// `None` while logged out.
    pub auth_method: Option<String>,
    pub requires_openai_auth: Option<bool>,
}

/// Of `config/read`.
#[derive(Deserialize)]
pub struct CodexConfigReply {
    pub config: CodexSettings,
    pub origins: CodexSettingOrigins,
}

/// The user's config.toml with errand's flags over it, as Codex has read them. Any key may be unset.
#[derive(Deserialize)]
pub struct CodexSettings {
    pub model: Option<String>,
    model_provider: Option<String>,
    model_providers: Option<BTreeMap<String, CodexGateway>>,
    pub mcp_servers: Option<BTreeMap<String, IgnoredAny>>,
}

impl CodexSettings {
    pub const OPENAI: &str = "openai";

    pub fn model_provider(&self) -> &str {
        self.model_provider.as_deref().unwrap_or(Self::OPENAI)
    }

    /// The model provider that the user defined and chose, if any.
    pub fn gateway(&self) -> Option<&CodexGateway> {
        self.model_providers.as_ref()?.get(self.model_provider.as_ref()?)
    }
}

/// A model provider that the user defined.
#[derive(Deserialize)]
pub struct CodexGateway {
    /// The variable that holds its key.
    pub env_key: Option<String>,
    pub experimental_bearer_token: Option<IgnoredAny>,
}

/// Where each setting that is set comes from.
#[derive(Deserialize)]
pub struct CodexSettingOrigins {
    pub model: Option<CodexSettingOrigin>,
}

#[derive(Deserialize)]
pub struct CodexSettingOrigin {
    pub name: CodexConfigLayer,
}

#[derive(Deserialize, PartialEq)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum CodexConfigLayer {
    /// The command line, which is errand's.
    SessionFlags,
    #[serde(other)]
    Other,
}

/// Of each method whose name ends in `/list`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexPage<T> {
    pub data: Vec<T>,
    pub next_cursor: Option<String>,
}

/// An entry of `skills/list`: the skills that apply in one directory.
#[derive(Deserialize)]
pub struct CodexSkillFolder {
    pub skills: Vec<CodexSkill>,
}

#[derive(Deserialize)]
pub struct CodexSkill {
    pub path: String,
}

/// An entry of `model/list`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexModel {
    pub model: String,
    pub description: String,
    pub hidden: bool,
    pub supported_reasoning_efforts: Vec<CodexEffort>,
    pub input_modalities: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexEffort {
    pub reasoning_effort: String,
}

/// An entry of `thread/list`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexListedThread {
    pub id: String,
    pub name: Option<String>,
    /// The start of its first prompt.
    pub preview: String,
    /// In seconds since the epoch.
    pub updated_at: i64,
}

/// An entry of `thread/turns/list`.
#[derive(Deserialize)]
pub struct CodexStoredTurn {
    pub items: Vec<CodexItem>,
}

/// Of `thread/start`, `thread/resume` and `thread/fork`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexThreadEcho {
    pub thread: CodexOpenedThread,
    pub model: String,
}

#[derive(Deserialize)]
pub struct CodexOpenedThread {
    pub id: String,
    /// `None` if Codex does not say.
    pub environments: Option<Vec<CodexEnvironment>>,
}

/// Of `turn/start`.
#[derive(Deserialize)]
pub struct CodexStartedTurn {
    pub turn: CodexId,
}

/// An object of which only the id matters.
#[derive(Deserialize)]
pub struct CodexId {
    pub id: String,
}
