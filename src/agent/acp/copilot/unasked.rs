//! Copilot reads its skills and plugins without asking, beside its login, where not every sandbox can mask a file.
//! So its own rules keep it from the secrets there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::deny_rules;
use crate::agent::settings::DenyScope;
use crate::host;
use crate::policy::deny_rules::{DenyRules, RuledPath};
use crate::task::{Result, text};
use crate::workspace::names;

/// What would end a rule, or has a meaning in its pattern.
const SPECIAL: &str = ",()[]{}\\\u{fffd}";

pub(super) fn denials(home: &Path, scope: Option<&DenyScope>) -> Result<Vec<String>> {
    let mut patterns = BTreeSet::new();
    // Also before Copilot has made the folder, or its first spare would fit no task.
    if let Some(plugins) = host::resolve(&home.join("installed-plugins")) {
        patterns.extend([plugins.join("**"), plugins]);
    }
    if let Ok(skills) = home.join("skills").canonicalize() {
        let rules = scope.map(deny_rules).transpose()?.unwrap_or_default();
        for secret in secrets_in(&skills, &rules)? {
            // A search is judged only by the folder in which it starts.
            patterns.extend(secret.ancestors().take_while(|path| path.starts_with(&skills)).map(Path::to_owned));
            if secret.is_dir() {
                patterns.insert(secret.join("**"));
            }
        }
    }
    let flag = |pattern: &PathBuf| {
        let pattern = pattern.to_string_lossy().replace(|sign| SPECIAL.contains(sign), "*");
        format!("--deny-tool=read({pattern})")
    };
    Ok(patterns.iter().map(flag).collect())
}

fn secrets_in(skills: &Path, rules: &DenyRules) -> Result<Vec<PathBuf>> {
    let rules = rules.compile()?;
    let is_secret = |entry: &DirEntry| {
        let path = entry.path();
        let names_login = |config: String| text::without_url_credentials(&config) != config;
        path.strip_prefix(skills).is_ok_and(|inside| names::looks_secret(skills, inside))
            || rules.forbids_reading(RuledPath::new(path, entry.file_type().is_dir()))
            || (path.ends_with(".git/config") && std::fs::read_to_string(path).is_ok_and(names_login))
    };
    // As in a project, only the top of a repository's own folder and of a generated one is searched.
    let is_too_deep = |entry: &DirEntry| {
        let around = entry.path().parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        entry.depth() > 2 && (around == ".git" || names::is_generated_folder_name(&around))
    };
    let mut secrets = Vec::new();
    let mut entries = WalkDir::new(skills).into_iter();
    while let Some(entry) = entries.next() {
        let Ok(entry) = entry else { continue };
        let is_secret = is_secret(&entry);
        if entry.file_type().is_dir() && (is_secret || is_too_deep(&entry)) {
            entries.skip_current_dir();
        }
        if is_secret {
            secrets.push(entry.into_path());
        }
    }
    Ok(secrets)
}
