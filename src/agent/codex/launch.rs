//! What planning adds to Codex's command line. Codex reads the user's settings by itself.

use std::path::{Path, PathBuf};

use toml_edit::InlineTable;

use crate::agent::Situation;
use crate::agent::npm::{self, PROCESSOR, SYSTEM};
use crate::policy::VendorSetup;
use crate::task::Result;

/// At each turn Codex runs `git status` outside its sandbox, which runs the repository's filters.
/// `lsb_release` only names the system in a header, and takes a tenth of Codex's start.
const WITHHELD: [&str; 2] = ["git", "lsb_release"];

pub fn setup(situation: &Situation) -> Result<VendorSetup> {
    Ok(VendorSetup {
        program: situation.program.and_then(|program| behind_npm_launcher(&program.path)),
        args: situation.directory.map(distrust).into_iter().collect(),
        withheld: WITHHELD.map(String::from).into(),
        ..VendorSetup::default()
    })
}

/// Codex loads a trusted repository's settings and MCP servers as it starts, and writes a repository
/// that it has no verdict on into the user's config as trusted. Any folder above may be the repository.
fn distrust(directory: &Path) -> String {
    let verdict = InlineTable::from_iter([("trust_level", "untrusted")]);
    let projects: InlineTable =
        directory.ancestors().map(|folder| (folder.to_string_lossy().into_owned(), verdict.clone())).collect();
    format!("-cprojects={projects}")
}

fn behind_npm_launcher(program: &Path) -> Option<PathBuf> {
    let target = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-musl" };
    let native = format!("@openai/codex-{SYSTEM}-{PROCESSOR}/vendor/{}-{target}/bin/codex", std::env::consts::ARCH);
    npm::behind_launcher(program, "@openai/codex", "bin/codex.js", &native)
}
