//! What is asked, and who asks.

use std::cmp::Reverse;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

use super::{Access, Approvals, Cap, Lookups};

/// What someone asks for. These are the fields of `task_start`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// A provider or a route.
    pub provider: Option<String>,
    /// In place of `provider`: each of these gets the task, as one group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub providers: Vec<String>,
    pub prompt: String,
    pub description: Option<String>,
    #[schema(value_type = Option<String>)]
    pub cwd: Option<PathBuf>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub access: Option<Access>,
    /// A git revision; the directory's changes against it are attached.
    pub diff: Option<String>,
    pub timeout: Option<Interval>,
    /// In place of the provider's `task_cap`. Only a person can raise it.
    pub cap: Option<Cap>,
    /// The commit that the task's worktree starts from.
    #[serde(rename = "ref")]
    pub revision: Option<String>,
    /// The DSH agent preset.
    pub preset: Option<String>,
    /// Under `write`: edit the directory itself, not a worktree.
    #[serde(default)]
    pub in_place: bool,
    /// Under `write`: start in an empty directory.
    #[serde(default)]
    pub blank: bool,
    /// Under `write`: a shell command that judges the workspace once the agent has succeeded.
    pub check: Option<String>,
    /// A JSON Schema that the answer must fit.
    #[schema(value_type = Option<Object>)]
    pub output_schema: Option<serde_json::Value>,
    /// In place of the provider's setting. Only a person can turn asking on.
    pub approvals: Option<Approvals>,
    /// Becomes the task's id, and makes starting it again harmless.
    pub id: Option<String>,
    /// Keeps the agent's thread, so that the task can be continued.
    #[serde(default)]
    pub keep: bool,
    /// A task or conversation whose next turn this is.
    pub continue_from: Option<String>,
    /// A finished task or a conversation. This is the first turn of a branch from there.
    pub fork: Option<String>,
    /// Paths, or `data:` URLs in base64.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    #[serde(skip)]
    pub lookups: Lookups,
}

impl Request {
    /// For planning, or starting an agent, before there is a task.
    pub fn stand_in(provider: Option<&str>) -> Self {
        Self { provider: provider.map(String::from), prompt: "(the task)".into(), ..Self::default() }
    }

    /// The task or conversation that it follows.
    pub fn earlier(&self) -> Option<&str> {
        self.continue_from.as_deref().or(self.fork.as_deref())
    }
}

/// Who asks, as far as the door can tell.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub name: String,
    /// A person chooses any directory and deadline; a model stays within the config.
    pub is_person: bool,
    /// Where the caller works, if known.
    pub workspace: Option<PathBuf>,
    /// What the caller may do itself, if known. A task never gets more.
    pub access: Option<Access>,
    /// Where its sandbox lets it do what, if that differs by place. Paths have their symlinks resolved.
    pub places: Vec<(PathBuf, Access)>,
    pub grants: Grants,
    /// How many agents of the client's own stand above the one that asks.
    pub depth: u32,
    /// For its tasks, by name. They hold secrets, and so are no part of a request, which is stored.
    pub mcp_servers: std::collections::BTreeMap<String, super::ToolServer>,
}

/// What the user's own command line or sign-in lets a caller ask for, beyond the config.
#[derive(Clone, Debug, Default)]
pub struct Grants {
    pub in_place: bool,
    /// It may ask for a cap above `task_cap`. Never given to a model, not even in its own shell.
    pub raise_cap: bool,
    /// It may turn approvals on, since it shows the requests to its user.
    pub approvals: bool,
    /// The names of the MCP servers that it may supply.
    pub mcp_servers: Vec<String>,
}

impl Caller {
    /// What the caller may do in the directory, if known. The innermost place decides, but a
    /// directory that holds anything the caller cannot read is closed as a whole.
    pub fn access_in(&self, directory: Option<&Path>) -> Option<Access> {
        let Some(directory) = directory.filter(|_| !self.places.is_empty()) else { return self.access };
        if self.places.iter().any(|(path, access)| *access == Access::None && path.starts_with(directory)) {
            return Some(Access::None);
        }
        self.access_at(directory)
    }

    /// Likewise at the path itself, whatever lies below it.
    pub fn access_at(&self, place: &Path) -> Option<Access> {
        if self.places.is_empty() {
            return self.access;
        }
        let around = self.places.iter().filter(|(path, _)| place.starts_with(path));
        let innermost = around.min_by_key(|(path, access)| (Reverse(path.components().count()), *access));
        Some(innermost.map_or(Access::None, |(_, access)| *access))
    }

    pub fn may_read(&self, place: &Path) -> bool {
        self.access_at(place) != Some(Access::None)
    }

    pub fn reads_only_listed(&self) -> bool {
        !self.may_read(Path::new("/"))
    }

    /// Whether it may read wherever a caller with these places may.
    pub fn reads_all_of(&self, places: Vec<(PathBuf, Access)>) -> bool {
        let other = Self { places, ..Self::default() };
        // Access changes only at a listed place.
        let listed = self.places.iter().chain(&other.places).map(|(path, _)| path.as_path());
        listed.chain([Path::new("/")]).all(|place| self.may_read(place) || !other.may_read(place))
    }
}

/// A length of time, written like `90s`, `30m` or `1h 30m`. A bare number counts seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(value_type = String, examples("10m"))]
pub struct Interval(pub Duration);

impl Interval {
    /// Keeps arithmetic on clocks from overflowing.
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);
}

impl FromStr for Interval {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let duration = match text.parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text).ok(),
        };
        duration
            .filter(|duration| *duration <= Self::LONGEST)
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a length of time such as 90s, 30m or 2h"))
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(formatter)
    }
}

impl Serialize for Interval {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Interval {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(serde::de::Error::custom)
    }
}
