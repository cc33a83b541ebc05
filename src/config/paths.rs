//! Where errand's own files are.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use super::shared_state;
use crate::task::{Code, Error, Result};

/// Names the config file, in place of the XDG rules. `errand install` pins it for parents.
pub const CONFIG_VARIABLE: &str = "ERRAND_CONFIG";
/// Names the state directory, likewise.
pub const STATE_VARIABLE: &str = "ERRAND_STATE_DIR";
pub(super) const DATABASE: &str = "errand.db";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Paths {
    pub home: PathBuf,
    pub config_file: PathBuf,
    /// The state directory that the user or the XDG rules name. Other machines may mount it too.
    pub state_root: PathBuf,
    /// This machine's part of it, which on a local disk is all of it.
    pub state: PathBuf,
    /// Apart from the state, which is hidden from agents.
    pub workspaces: PathBuf,
}

impl Paths {
    pub fn find() -> Result<Self> {
        let xdg = etcetera::base_strategy::Xdg::new().map_err(|cause| {
            Error::new(Code::InvalidConfig, cause.to_string()).hint("Set HOME to your home directory.")
        })?;
        let home = xdg.home_dir();
        let state_home = xdg.state_dir().expect("the XDG rules have a state directory");
        let state_root = named(STATE_VARIABLE)?.unwrap_or_else(|| state_home.join("errand"));
        Ok(Self {
            home: home.canonicalize().unwrap_or_else(|_| home.to_owned()),
            config_file: named(CONFIG_VARIABLE)?.unwrap_or_else(|| xdg.config_dir().join("errand/config.toml")),
            state: shared_state::own_folder(&state_root),
            state_root,
            workspaces: xdg.data_dir().join("errand/workspaces"),
        })
    }

    pub fn database(&self) -> PathBuf {
        self.state.join(DATABASE)
    }

    /// Whether other machines may reach this one's state.
    pub fn is_state_shared(&self) -> bool {
        shared_state::is_shared(&self.state)
    }

    pub fn roles(&self) -> PathBuf {
        self.config_file.with_file_name("roles")
    }

    /// Holds one socket for each live supervisor.
    pub fn sockets(&self) -> PathBuf {
        self.state.join("run")
    }

    /// Makes whatever is missing of the state directory.
    pub fn create_state(&self) -> std::io::Result<()> {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(self.sockets())
    }

    /// Replaces a leading `~` with the home directory.
    pub fn expand(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.home.join(rest))
    }

    /// Does what a shell would with a leading `~/`, for a word that reaches a program through none.
    pub(super) fn expand_word(&self, word: &str) -> String {
        if word.starts_with("~/") { self.expand(word).to_string_lossy().into_owned() } else { word.to_owned() }
    }
}

/// A relative path would make the current directory, perhaps a stranger's, a source of config.
fn named(variable: &str) -> Result<Option<PathBuf>> {
    match std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from) {
        Some(path) if path.is_relative() => {
            Err(Error::new(Code::InvalidConfig, format!("{variable} is the relative path {}", path.display()))
                .hint("Give an absolute path."))
        }
        path => Ok(path),
    }
}
