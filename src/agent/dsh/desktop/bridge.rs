//! The bridge's private files. Nothing is sent to a socket that another user could have put there.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tokio::net::UnixStream;

use super::messages::{DshExtra, DshReadyFile};
use crate::config::{Paths, Provider};
use crate::host::Environment;
use crate::host::locate::Program;
use crate::task::{Code, Error, Result, text};

const CONFIG_VARIABLE: &str = "DSH_DESKTOP_BRIDGE_CONFIG";
pub const USUAL_CONFIG: &str = "~/.dsh-mcp-state/config.json";
const FILE_BYTES: u64 = 64 * 1024;
const TOKEN_DIGITS: usize = 64;

/// Where the bridge's config file is, or would be.
pub fn bridge_config(provider: &Provider, ambient: &Environment, paths: &Paths) -> PathBuf {
    let named = provider.bridge_config.as_ref().or(ambient.get(CONFIG_VARIABLE)).filter(|path| !path.is_empty());
    paths.expand(named.map_or(USUAL_CONFIG, String::as_str))
}

/// That file stands in for a program.
pub fn locate_bridge(provider: &Provider, ambient: &Environment, paths: &Paths) -> Option<Program> {
    let path = bridge_config(provider, ambient, paths);
    (path.is_absolute() && path.symlink_metadata().is_ok()).then(|| Program { path, search_path: String::new() })
}

/// The keys of `config.json` that a client needs. The adapter judges the rest.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BridgeConfig {
    version: u32,
    pub state_dir: PathBuf,
    workspace_root: PathBuf,
    pub repositories: Vec<PathBuf>,
    pub max_prompt_bytes: usize,
}

pub struct Bridge {
    pub config_file: PathBuf,
    pub config: BridgeConfig,
    pub token: String,
}

impl Bridge {
    pub fn open(config_file: &Path) -> Result<Self> {
        let config: BridgeConfig =
            serde_json::from_str(&read_private(config_file)?).map_err(|cause| unusable(config_file, cause))?;
        if config.version != 1 {
            return Err(unusable(config_file, "its `version` is not 1"));
        }
        if config_file != config.state_dir.join("config.json") {
            return Err(unusable(config_file, "it must be config.json in its own `stateDir`"));
        }
        for directory in [&config.state_dir, &config.workspace_root] {
            if directory.canonicalize().map_err(|cause| unusable(directory, cause))? != *directory {
                return Err(unusable(directory, "its path must be absolute and hold no link"));
            }
            require_private(directory, directory.metadata(), Metadata::is_dir, "a directory")?;
        }
        let token_file = config.state_dir.join("auth.token");
        let token = read_private(&token_file)?.trim().to_owned();
        if token.len() != TOKEN_DIGITS || !token.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')) {
            return Err(unusable(&token_file, "it must hold 64 lowercase hex digits"));
        }
        Ok(Self { config_file: config_file.to_owned(), config, token })
    }

    /// What the adapter wrote when it was last loaded.
    fn ready(&self) -> Option<DshReadyFile> {
        let source = read_private(&self.config.state_dir.join("ready.json")).ok()?;
        serde_json::from_str(&source).ok()
    }

    /// Names one load of the adapter.
    pub fn instance_id(&self) -> Option<String> {
        self.ready().map(|ready| ready.instance_id)
    }

    /// Tells without a connection whether the adapter has an extra.
    pub fn announces(&self, extra: DshExtra) -> bool {
        self.ready().is_some_and(|ready| ready.extras.contains(&extra))
    }

    pub async fn connect(&self) -> Result<UnixStream> {
        let socket = self.config.state_dir.join("bridge.sock");
        let closed = || {
            Error::new(Code::NotRunning, format!("no DSH is listening on {}", socket.display())).hint(
                "Open DSH Desktop or start `dsh web`. If it is open, restart it, so that it loads the plugin \
                 that `errand install dsh-desktop` sets up.",
            )
        };
        match socket.symlink_metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Err(closed()),
            found => require_private(&socket, found, |found| found.file_type().is_socket(), "a socket")?,
        }
        UnixStream::connect(&socket).await.map_err(|_| closed())
    }
}

fn read_private(path: &Path) -> Result<String> {
    // Without O_NONBLOCK, a FIFO in the file's place would hang.
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
    let mut file = file.map_err(|cause| unusable(path, format!("it must be a readable file, not a link ({cause})")))?;
    let is_small_file = |found: &Metadata| found.is_file() && found.len() <= FILE_BYTES;
    require_private(path, file.metadata(), is_small_file, "a regular file of at most 64 KiB")?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(|cause| unusable(path, cause))?;
    Ok(text::decode(&bytes).0)
}

fn require_private(path: &Path, found: io::Result<Metadata>, is_kind: fn(&Metadata) -> bool, kind: &str) -> Result<()> {
    let found = found.map_err(|cause| unusable(path, cause))?;
    if !is_kind(&found) {
        return Err(unusable(path, format!("it must be {kind}")));
    }
    if found.uid() != rustix::process::geteuid().as_raw() {
        return Err(unusable(path, "it belongs to another user"));
    }
    if found.mode() & 0o077 != 0 {
        return Err(unusable(path, "it is open to other users").hint(format!("Run `chmod go= {}`.", path.display())));
    }
    Ok(())
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(Code::InvalidConfig, format!("the DSH bridge cannot use {}: {cause}", path.display()))
        .hint("Correct that. `errand install dsh-desktop` creates what is missing.")
}
