//! Which files of a project no agent reads: ignored ones that look like secrets, and those that a deny rule names.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::deny_rules::DenyRules;
use crate::workspace::GitProgram;

const SECRET_FILES: &[&str] = &[
    ".env",
    ".envrc",
    ".dev.vars",
    ".secrets",
    ".npmrc",
    ".yarnrc.yml",
    ".pypirc",
    ".netrc",
    ".pgpass",
    ".git-credentials",
    "credentials",
    "auth.json",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "settings.local.json",
    "local.settings.json",
    "mise.local.toml",
    ".mise.local.toml",
    "kubeconfig",
    ".mcp.json",
    "token.json",
    ".sentryclirc",
    ".vault_pass",
];
const SECRET_ENDINGS: &[&str] = &[
    ".env",
    ".pem",
    ".key",
    ".p8",
    ".p12",
    ".pfx",
    ".ppk",
    ".jks",
    ".keystore",
    ".tfvars",
    ".tfstate",
    ".tfstate.backup",
];
/// A file of data with one of these in its name.
const SECRET_WORDS: &[&str] = &["secret", "credential", "service-account", "service_account", "adminsdk"];
const DATA_ENDINGS: &[&str] = &[".json", ".yml", ".yaml", ".toml", ".ini", ".txt", ".properties"];
const SAMPLE_ENDINGS: &[&str] = &[".example", ".sample", ".template", ".dist"];
const SECRET_FOLDERS: &[&str] = &["secrets", ".secrets", ".ssh", ".aws", ".gnupg"];
/// Full of other people's test keys, and large. Only what lies directly in one is looked at.
const GENERATED_FOLDERS: &[&str] = &[
    "node_modules",
    "site-packages",
    ".venv",
    "venv",
    ".tox",
    "vendor",
    "target",
    "build",
    "Pods",
    "__pycache__",
    ".pixi",
    ".nox",
];

/// What a sandbox is searched for as its task begins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SecretSearch {
    pub roots: Vec<SearchRoot>,
    /// The user has named these, so they are shown.
    pub named: Vec<PathBuf>,
    pub rules: DenyRules,
    /// What the rooms hide in the project. A mask on a folder around one would cover that up.
    pub private: Vec<PathBuf>,
    /// It tells which files are ignored. Without it, all count as that.
    pub git: Option<GitProgram>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchRoot {
    pub path: PathBuf,
    /// For a workspace: the folder that deny rules know it as. A copy holds no ignored file of the user's.
    pub copy_of: Option<PathBuf>,
}

pub fn is_secret_file_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let is_secret_data = ends_with(DATA_ENDINGS) && SECRET_WORDS.iter().any(|word| name.contains(word));
    let is_variant = [".env.", ".env-", ".env_", ".envrc."].iter().any(|start| name.starts_with(start));
    (SECRET_FILES.contains(&name.as_str()) || ends_with(SECRET_ENDINGS) || is_secret_data || is_variant)
        && !ends_with(SAMPLE_ENDINGS)
}

pub fn is_secret_folder_name(name: &str) -> bool {
    SECRET_FOLDERS.contains(&name)
}

pub fn is_generated_folder_name(name: &str) -> bool {
    GENERATED_FOLDERS.contains(&name)
}

/// Composer and pip clone packages into these, with whatever credentials the address had.
pub fn may_hold_clones(folder: &Path) -> bool {
    ["vendor", ".venv", "venv"].iter().any(|name| folder.ends_with(name))
}

pub fn holds_only_certificates(pem: &[u8]) -> bool {
    let holds = |text: &str| memchr::memmem::find(pem, text.as_bytes()).is_some();
    holds("BEGIN CERTIFICATE") && !holds("PRIVATE KEY")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_looks_secret_or_does_not() {
        for name in [
            ".env",
            ".ENV.local",
            "prod.env",
            ".envrc",
            "server.key",
            "id_ed25519",
            "client_secret_1.json",
            "prod.tfvars",
        ] {
            assert!(is_secret_file_name(name), "{name}");
        }
        for name in [".env.example", "id_ed25519.pub", "secrets.py", "environment.yml", "keyboard.rs", "env.d.ts"] {
            assert!(!is_secret_file_name(name), "{name}");
        }
    }
}
