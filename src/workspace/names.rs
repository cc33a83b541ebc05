//! What a file's name tells of it: that it may hold a secret, or that a tool made it.

use std::path::Path;

use crate::task::Changes;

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
/// Where package managers install.
const DEPENDENCY_FOLDERS: &[&str] = &["node_modules", "bower_components", ".venv", "venv", "vendor", "deps", "Pods"];
/// With the generated folders, these are what a build can make again.
const OUTPUT_FOLDERS: &[&str] =
    &["dist", "_build", ".build", ".next", ".nuxt", ".svelte-kit", "obj", "coverage", "htmlcov"];
const OUTPUT_ENDINGS: &[&str] = &[".egg-info", ".o", ".class", ".tsbuildinfo", ".coverage"];
/// Tools leave these as they run, and nobody asks for them.
const CACHES: &[&str] =
    &["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".gradle", ".turbo", ".eslintcache"];
/// Tools write these, and they are tracked all the same.
const GENERATED_FILES: &[&str] =
    &["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "packages.lock.json", "go.sum"];
const GENERATED_ENDINGS: &[&str] = &[".lock", ".min.js", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py"];
const MOST_BUNDLE_BYTES: u64 = 4 << 20;

/// Whether an ignored file or folder, given from the project's root, is kept from agents.
pub fn looks_secret(root: &Path, path: &Path) -> bool {
    let Some(folder) = path.parent() else { return false };
    let is_deep_in_generated = folder.parent().is_some_and(|outer| names(outer).any(is_generated_folder_name));
    let is_secret_file = || {
        let file = root.join(path);
        names(path).last().is_some_and(is_secret_file_name) && !file.is_dir() && !is_certificate(&file)
    };
    !is_deep_in_generated && (names(path).any(is_secret_folder_name) || is_secret_file())
}

pub fn is_dependency_folder(path: &Path) -> bool {
    path.to_str().is_some() && DEPENDENCY_FOLDERS.iter().any(|name| path.ends_with(name))
}

pub fn is_cache(path: &Path) -> bool {
    names(path).any(|name| CACHES.contains(&name))
}

pub fn is_generated_file(path: &Path) -> bool {
    let name = names(path).last().unwrap_or_default();
    GENERATED_FILES.contains(&name) || GENERATED_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether a tool can make it again, or it lies in such a folder.
pub fn is_build_output(path: &Path) -> bool {
    let folders = [GENERATED_FOLDERS, DEPENDENCY_FOLDERS, OUTPUT_FOLDERS, CACHES];
    names(path).any(|name| {
        folders.iter().any(|list| list.contains(&name)) || OUTPUT_ENDINGS.iter().any(|end| name.ends_with(end))
    })
}

/// Whether the workspace has ignored files that may exist nowhere else.
pub fn has_own_ignored_files(changes: &Changes) -> bool {
    changes.truncated || changes.ignored.iter().any(|path| !is_build_output(path.as_ref()))
}

fn names(path: &Path) -> impl Iterator<Item = &str> {
    path.iter().map(|name| name.to_str().unwrap_or_default())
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

/// A `.pem` may hold only certificates, which TLS needs.
pub fn is_certificate(file: &Path) -> bool {
    let is_small_pem = file.extension().is_some_and(|ending| ending == "pem")
        && file.metadata().is_ok_and(|found| found.is_file() && found.len() < MOST_BUNDLE_BYTES);
    let holds = |pem: &[u8], text: &str| memchr::memmem::find(pem, text.as_bytes()).is_some();
    is_small_pem && std::fs::read(file).is_ok_and(|pem| holds(&pem, "BEGIN CERTIFICATE") && !holds(&pem, "PRIVATE KEY"))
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
