//! The user's settings for build tools, without the credentials that people keep in the same files.

use std::path::Path;

use toml_edit::visit_mut::{self, VisitMut};
use toml_edit::{DocumentMut, TableLike};

use super::environment::is_secret_name;
use crate::task::text::without_url_credentials;

/// Who commits, for a user who has not said. Any identity of theirs is read later, and wins.
pub const FALLBACK_GIT_SETTINGS: (&str, &str) =
    ("~/.config/git/config", "[user]\nname = errand\nemail = errand@localhost\n");

/// pnpm 11 and later read the second.
const PNPM_RC: &str = "~/.config/pnpm/rc";
const PNPM_YAML: &str = "~/.config/pnpm/config.yaml";

const GIT_KEYS: &[&str] = &[
    "name",
    "email",
    "defaultbranch",
    "autocrlf",
    "eol",
    "excludesfile",
    "directory",
    "clean",
    "smudge",
    "process",
    "required",
];
const NPM_KEYS: &[&str] = &["registry", "store-dir", "cache", "prefix", "node-linker"];
const PNPM_KEYS: &[&str] = &["registry", "storeDir", "cacheDir", "nodeLinker"];
const PIP_KEYS: &[&str] = &["index-url", "extra-index-url", "trusted-host"];
const GO_KEYS: &[&str] =
    &["goproxy", "goflags", "gopath", "gomodcache", "gotoolchain", "goprivate", "gosumdb", "cgo_enabled"];

pub const GIT_SETTINGS: SettingsFormat = SettingsFormat::Ini(GIT_KEYS);

pub const TOOL_SETTINGS: &[(&str, SettingsFormat)] = &[
    ("~/.gitconfig", GIT_SETTINGS),
    ("~/.config/git/config", GIT_SETTINGS),
    ("~/.npmrc", SettingsFormat::Ini(NPM_KEYS)),
    (PNPM_RC, SettingsFormat::Ini(NPM_KEYS)),
    (PNPM_YAML, SettingsFormat::Yaml(PNPM_KEYS)),
    ("~/.config/pip/pip.conf", SettingsFormat::Ini(PIP_KEYS)),
    ("~/.pip/pip.conf", SettingsFormat::Ini(PIP_KEYS)),
    ("/etc/pip.conf", SettingsFormat::Ini(PIP_KEYS)),
    ("/etc/npmrc", SettingsFormat::Ini(NPM_KEYS)),
    ("/usr/etc/npmrc", SettingsFormat::Ini(NPM_KEYS)),
    ("/usr/local/etc/npmrc", SettingsFormat::Ini(NPM_KEYS)),
    ("~/.config/go/env", SettingsFormat::Ini(GO_KEYS)),
    ("~/.cargo/config.toml", SettingsFormat::Toml),
    ("~/.config/uv/uv.toml", SettingsFormat::Toml),
    ("~/.config/mise/config.toml", SettingsFormat::Toml),
    ("~/.m2/settings.xml", SettingsFormat::Maven),
];

#[derive(Clone, Copy)]
pub enum SettingsFormat {
    /// Only these keys are kept, also after a scope such as `@acme:`.
    Ini(&'static [&'static str]),
    /// Only these keys are kept, at the top level and with a value on their line.
    Yaml(&'static [&'static str]),
    /// Dropped are variables, every key that is named like a secret, and a proxy, which would replace errand's.
    Toml,
    /// Only the mirrors are kept, since the offline cache remembers their ids.
    Maven,
}

impl SettingsFormat {
    pub fn without_credentials(self, text: &str) -> String {
        let kept = match self {
            Self::Ini(keys) => keep_keys(text, keys),
            Self::Yaml(keys) => {
                let lines = text.lines().map(|line| line.split_once(" #").map_or(line, |(setting, _)| setting));
                let is_kept =
                    |line: &&str| line.trim_end().split_once(": ").is_some_and(|(key, _)| keys.contains(&key));
                lines.filter(is_kept).flat_map(|line| [line, "\n"]).collect()
            }
            Self::Toml => {
                let mut document: DocumentMut = text.parse().unwrap_or_default();
                SecretRemover.visit_document_mut(&mut document);
                toml_without_comments(&document)
            }
            Self::Maven => {
                let elements = ["localRepository", "mirrors"].into_iter().filter_map(|name| element(text, name));
                format!("<settings>{}</settings>\n", elements.collect::<String>())
            }
        };
        without_url_credentials(&kept)
    }
}

/// Unless its store is named, pnpm makes a new one in a project that is on another mount, as every project in the
/// sandbox is. It then rejects the `node_modules` that came from the user's store.
pub fn with_pnpm_store(entry: &str, settings: Option<String>, store: &Path) -> Option<String> {
    let (key, separator) = match entry {
        PNPM_RC => ("store-dir", "="),
        PNPM_YAML => ("storeDir", ": "),
        _ => return settings,
    };
    let settings = settings.unwrap_or_default();
    if settings.lines().any(|line| line.starts_with(key)) {
        return Some(settings);
    }
    let quoted = serde_json::Value::String(store.to_string_lossy().into_owned());
    Some(format!("{key}{separator}{quoted}\n{settings}"))
}

/// A repository's own config. `None` if it holds no credentials.
pub fn git_config_without_credentials(text: &str) -> Option<String> {
    let is_secret = |line: &&str| {
        let key = line.split_once('=').map_or("", |(key, _)| key.trim()).to_ascii_lowercase();
        ["extraheader", "helper"].contains(&key.as_str()) || is_secret_name(&key)
    };
    let kept: String = text.split_inclusive('\n').filter(|line| !is_secret(line)).collect();
    Some(without_url_credentials(&kept)).filter(|cleaned| cleaned != text)
}

/// For settings of pip or npm.
pub fn has_credentials(text: &str) -> bool {
    text.contains("_auth") || text.contains("_password") || without_url_credentials(text) != text
}

pub fn git_ignore_file(settings: &str) -> Option<&str> {
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    let (_, file) = pairs.rfind(|(key, _)| key.trim().eq_ignore_ascii_case("excludesfile"))?;
    Some(file.trim().trim_matches('"'))
}

fn keep_keys(text: &str, keys: &[&str]) -> String {
    let mut kept = String::new();
    let mut heading = None;
    let mut is_in_kept_list = false;
    for whole_line in text.lines() {
        let line = whole_line.trim();
        // pip takes a list as indented lines below its key.
        let is_listed = whole_line.starts_with([' ', '\t'])
            && line.starts_with(char::is_alphanumeric)
            && !line.contains(['=', ' ']);
        let key = line.split_once('=').map_or("", |(key, _)| key.trim()).to_ascii_lowercase();
        let unscoped = key.strip_prefix('@').and_then(|scoped| Some(scoped.split_once(':')?.1)).unwrap_or(&key);
        if line.starts_with('[') {
            heading = line.split_inclusive(']').next();
            is_in_kept_list = false;
        } else if is_in_kept_list && is_listed {
            kept += &format!("    {line}\n");
        } else {
            let is_kept = keys.contains(&unscoped);
            is_in_kept_list = is_kept && PIP_KEYS.contains(&unscoped);
            if is_kept {
                kept.extend(heading.take().into_iter().chain([line]).flat_map(|line| [line, "\n"]));
            }
        }
    }
    kept
}

struct SecretRemover;

impl VisitMut for SecretRemover {
    fn visit_table_like_mut(&mut self, table: &mut dyn TableLike) {
        let is_secret = |key: &&str| matches!(*key, "env" | "proxy") || is_secret_name(&key.replace('-', "_"));
        let secret_keys: Vec<String> = table.iter().map(|(key, _)| key).filter(is_secret).map(String::from).collect();
        for key in secret_keys {
            table.remove(&key);
        }
        visit_mut::visit_table_like_mut(self, table);
    }
}

/// People comment an old token out.
fn toml_without_comments(document: &DocumentMut) -> String {
    let values: serde_json::Value = toml_edit::de::from_document(document.clone()).unwrap_or_default();
    toml_edit::ser::to_string_pretty(&values).unwrap_or_default()
}

/// The first element of this name, outside comments.
fn element(xml: &str, name: &str) -> Option<String> {
    let mut pieces = xml.split("<!--");
    let start = pieces.next().into_iter();
    let xml: String = start.chain(pieces.filter_map(|piece| Some(piece.split_once("-->")?.1))).collect();
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    let (inside, _) = rest.split_once(&format!("</{name}>"))?;
    Some(format!("<{name}>{inside}</{name}>"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_keep_what_builds_need_and_lose_their_credentials() {
        for (file, text, kept) in [
            (
                "~/.npmrc",
                "//host/:_authToken=SECRET\r\n@acme:registry=https://me:SECRET@host/npm\r\nSECRET\r\n",
                "@acme:registry=https://host/npm\n",
            ),
            (
                "~/.gitconfig",
                "[url \"https://SECRET@host\"]\ninsteadOf = x\n[github]\ntoken = SECRET\n[user]\n\tname = Zoë\nsigningkey = SECRET\n",
                "[user]\nname = Zoë\n",
            ),
            (
                "~/.cargo/config.toml",
                "# SECRET\n[registries.own]\nindex = 'sparse+https://SECRET@host/'\ntoken = 'SECRET'\n[env]\nA = 'SECRET'\n",
                "[registries.own]\nindex = \"sparse+https://host/\"\n",
            ),
            ("~/.cargo/config.toml", "SECRET", ""),
            ("~/.cargo/config.toml", "[http]\nproxy = 'me:SECRET@proxy:3128'\ntimeout = 9\n", "[http]\ntimeout = 9\n"),
            (
                "~/.config/pip/pip.conf",
                "[global]\nextra-index-url =\n  https://me:SECRET@a/\n  https://b/\nproxy =\n  SECRET\n",
                "[global]\nextra-index-url =\n    https://a/\n    https://b/\n",
            ),
            (
                PNPM_YAML,
                "registry: https://me:SECRET@host/ # SECRET\nother:\n  storeDir: SECRET\nstoreDir: /store\n",
                "registry: https://host/\nstoreDir: /store\n",
            ),
            (
                "~/.m2/settings.xml",
                "<settings><servers>SECRET</servers><mirrors><!-- SECRET -->m</mirrors></settings>",
                "<settings><mirrors>m</mirrors></settings>\n",
            ),
        ] {
            let (_, format) = TOOL_SETTINGS.iter().find(|(name, _)| *name == file).unwrap();
            assert_eq!(format.without_credentials(text).trim_start(), kept, "{file}");
        }
    }

    #[test]
    fn pnpms_store_is_named_unless_the_user_has_named_one() {
        for (file, own, given) in [
            (PNPM_RC, None, Some("store-dir=\"/usual\"\n")),
            (PNPM_YAML, Some("nodeLinker: hoisted\n"), Some("storeDir: \"/usual\"\nnodeLinker: hoisted\n")),
            (PNPM_YAML, Some("storeDir: /own\n"), Some("storeDir: /own\n")),
            ("~/.npmrc", None, None),
        ] {
            assert_eq!(with_pnpm_store(file, own.map(String::from), Path::new("/usual")).as_deref(), given);
        }
    }

    #[test]
    fn a_repositorys_config_is_replaced_only_if_it_holds_credentials() {
        for (text, cleaned) in [
            ("url = ssh://git@host/a\nurl = git@host:a\nurl = https://host/a@b\n", None),
            ("url = https://SECRET@host/a\n", Some("url = https://host/a\n")),
            ("[http]\n\textraheader = AUTHORIZATION: basic SECRET\n[core]\n", Some("[http]\n[core]\n")),
        ] {
            assert_eq!(git_config_without_credentials(text).as_deref(), cleaned);
        }
    }
}
