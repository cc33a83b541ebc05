//! The DSH host plugin and its private state, which the `dsh_desktop` provider talks to.

use std::path::{Path, PathBuf};

use include_dir::include_dir;
use serde_json::json;

use super::formats::Fragment;
use super::plan::{Content, SetupPart};
use super::plugin::Plugin;
use super::{ParentSetup, SetupContext, dsh};
use crate::agent::dsh::{USUAL_CONFIG, bridge_config};
use crate::host;
use crate::host::entries;
use crate::task::{Code, Error, Result};

static PLUGIN: Plugin =
    Plugin { name: "errand-dsh-host", source: include_dir!("$CARGO_MANIFEST_DIR/providers/dsh-host") };
/// In the package name of the adapter that defined the protocol.
const OTHER_ADAPTER: &str = "deepseek-harness-desktop-bridge";
const LONGEST_SOCKET_PATH: usize = 100;

struct DesktopPaths {
    dsh_home: PathBuf,
    state: PathBuf,
    workspaces: PathBuf,
}

pub fn setup(context: &SetupContext) -> Result<ParentSetup> {
    let places = DesktopPaths::find(context)?;
    let socket = places.state.join("bridge.sock");
    if socket.as_os_str().len() > LONGEST_SOCKET_PATH {
        return Err(Error::new(Code::Unsupported, format!("{} is too long a path for a socket", socket.display()))
            .hint("Set `providers.dsh_desktop.bridge_config` to a config.json in a directory with a shorter path."));
    }
    let mut wanted = places.state_parts();
    if places.config().exists() {
        // It names a workspace root of its own.
        wanted.retain(|part| part.path != places.workspaces);
    }
    if let Some(evidence) = places.other_adapter() {
        let next = format!("Another adapter serves the socket (see {}), and errand will use it.", evidence.display());
        return Ok(ParentSetup { wanted, unwanted: Vec::new(), next });
    }
    wanted.extend(PLUGIN.files(&places.dsh_home));
    wanted.push(row(&places, context));
    let unwanted = PLUGIN.older_files(&places.dsh_home, &wanted);
    Ok(ParentSetup { wanted, unwanted, next: "Restart DSH, then run `errand doctor -p dsh_desktop`.".into() })
}

pub fn parts_to_remove(context: &SetupContext) -> Result<Vec<SetupPart>> {
    let places = DesktopPaths::find(context)?;
    let mut parts = vec![row(&places, context)];
    parts.extend(PLUGIN.older_files(&places.dsh_home, &[]));
    if places.other_adapter().is_none() {
        parts.extend(places.state_parts());
    }
    Ok(parts)
}

/// The file that loads the plugin, and whether it does.
pub fn patch_file(context: &SetupContext) -> Result<(PathBuf, bool)> {
    let SetupPart { path, .. } = row(&DesktopPaths::find(context)?, context);
    let is_loaded = std::fs::read_to_string(&path).is_ok_and(|text| text.contains(PLUGIN.name));
    Ok((path, is_loaded))
}

impl DesktopPaths {
    fn find(context: &SetupContext) -> Result<Self> {
        let provider = context.config.provider("dsh_desktop").expect("it is built in");
        let config = bridge_config(provider, context.ambient, context.paths);
        // The plugin accepts only paths without links.
        let is_well_named = config.is_absolute() && config.ends_with("config.json");
        let state = if is_well_named { config.parent().and_then(host::resolve) } else { None };
        let state = state.filter(|state| state.to_str().is_some()).ok_or_else(|| {
            Error::new(Code::InvalidConfig, format!("the DSH host plugin cannot use {}", config.display()))
                .hint("Name a file called config.json, by a plain absolute path.")
        })?;
        Ok(Self { dsh_home: dsh::home(context)?, state, workspaces: context.paths.home.join(".dsh-mcp-work") })
    }

    fn config(&self) -> PathBuf {
        self.state.join("config.json")
    }

    fn state_parts(&self) -> Vec<SetupPart> {
        let config = json!({
            "version": 1,
            "stateDir": self.state,
            "workspaceRoot": self.workspaces.to_string_lossy(),
            "allowedTools": [],
            "allowedPresets": ["standard"],
            "repositories": [],
            "maxSessions": 8,
            "maxTasks": 100,
            "maxPromptBytes": 65_536,
            "maxOutputBytes": 262_144,
            // The longest allowed, so that errand's own deadline is the one that counts.
            "taskTimeoutMs": 3_600_000,
        });
        vec![
            SetupPart { path: self.config(), content: Content::Initial(format!("{config:#}\n")) },
            SetupPart { path: self.state.join("auth.token"), content: Content::Initial(new_token()) },
            SetupPart { path: self.workspaces.clone(), content: Content::Directory },
        ]
    }

    /// A file which shows that an adapter other than errand's is running or set up.
    fn other_adapter(&self) -> Option<PathBuf> {
        let text = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
        let ready = self.state.join("ready.json");
        if ready.exists() && self.config().exists() && !PLUGIN.folder(&self.dsh_home).exists() {
            return Some(ready);
        }
        let layers = entries(&self.dsh_home.join("profiles")).chain([self.dsh_home.clone()]);
        let mut files = layers.flat_map(|layer| ["cordis.patch.yml", "package.json"].map(|name| layer.join(name)));
        let loads_it = |line: &str| line.contains(OTHER_ADAPTER) && !line.trim_start().starts_with('#');
        files.find(|file| text(file).lines().any(loads_it))
    }
}

fn row(places: &DesktopPaths, context: &SetupContext) -> SetupPart {
    let mut row = json!({"id": PLUGIN.name, "name": PLUGIN.entry_point(&places.dsh_home)});
    if places.config() != context.paths.expand(USUAL_CONFIG) {
        row["config"] = json!({"configPath": places.config()});
    }
    let content = Content::Shared(Fragment::Patches(json!([{"insert": [row]}])));
    SetupPart { path: places.dsh_home.join("cordis.patch.yml"), content }
}

fn new_token() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the operating system provides randomness");
    base16ct::lower::encode_string(&bytes) + "\n"
}
