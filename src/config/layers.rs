//! Stacks defaults, manifests and the user's file.

use std::path::{Path, PathBuf};

use figment::providers::{Format, Toml};
use figment::value::{Dict, Map};
use figment::{Figment, Metadata, Profile};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Config, General, Provider, safeguards};
use crate::task::{Cap, Code, Error, Result};

const GENERAL_DEFAULTS: &str = include_str!("../../config/defaults.toml");
const PROVIDER_DEFAULTS: &str = include_str!("../../providers/defaults.toml");

/// In the order in which an installed one is picked when no provider is named.
const MANIFESTS: &[(&str, &str)] = &[
    ("claude_code", include_str!("../../providers/claude_code.toml")),
    ("codex", include_str!("../../providers/codex.toml")),
    ("copilot", include_str!("../../providers/copilot.toml")),
    ("gemini_copilot", include_str!("../../providers/gemini_copilot.toml")),
    ("dsh", include_str!("../../providers/dsh.toml")),
    ("dsh_desktop", include_str!("../../providers/dsh_desktop.toml")),
    ("opencode", include_str!("../../providers/opencode.toml")),
    ("gemini", include_str!("../../providers/gemini.toml")),
    ("qwen", include_str!("../../providers/qwen.toml")),
    ("demo", include_str!("../../providers/demo.toml")),
];

/// Release 0.1.0 left these names to the user, and a config that gives one a meaning keeps it.
const LATER_NAMES: &[&str] = &["gemini", "qwen"];

const LONGEST_EXTENDS_CHAIN: usize = 8;
/// Parents cut a tool's name at 64 characters, their prefix and ours included.
const LONGEST_NAME: usize = 40;
pub const NAME_RULE: &str = "a name is at most 40 letters, digits, `_` or `-`";

pub fn is_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    !name.is_empty() && name.len() <= LONGEST_NAME && name.chars().all(is_plain)
}

pub fn built_in() -> impl Iterator<Item = &'static str> {
    MANIFESTS.iter().map(|(name, _)| *name)
}

fn built_in_with_alias(alias: &str) -> Option<&'static str> {
    let has_it = |(name, source): &&(&str, &str)| {
        let aliases: Vec<String> = layer(name, source).extract_inner("aliases").unwrap_or_default();
        aliases.iter().any(|known| known == alias)
    };
    MANIFESTS.iter().find(has_it).map(|(name, _)| *name)
}

/// What a built-in provider's manifest says, whatever the user has set for it.
pub fn default_task_cap(name: &str) -> Cap {
    Layers::new(Path::new(""), "").provider(name).expect("its manifest is valid").task_cap
}

/// Where the manifest that runs this program says that its installer puts it.
fn install_dirs_of(program: &str) -> Vec<String> {
    // A path needs no search, and reading the manifests again takes time.
    if program.contains('/') {
        return Vec::new();
    }
    for (name, source) in MANIFESTS {
        let manifest = layer(name, source);
        let command: Vec<String> = manifest.extract_inner("command").unwrap_or_default();
        if command.first().is_some_and(|first| first == program) {
            return manifest.extract_inner("install_dirs").unwrap_or_default();
        }
    }
    Vec::new()
}

#[derive(Debug, Serialize)]
pub struct Setting {
    pub key: String,
    pub value: Value,
    pub source: String,
}

pub struct Layers {
    file: PathBuf,
    user: Figment,
    provider_defaults: Figment,
}

impl Layers {
    pub fn new(file: &Path, source: &str) -> Self {
        Self {
            file: file.to_owned(),
            user: layer(&file.display().to_string(), source),
            provider_defaults: layer("default", PROVIDER_DEFAULTS),
        }
    }

    /// The built-in providers that this config leaves in place.
    pub fn shipped(&self) -> impl Iterator<Item = &'static str> {
        built_in().filter(|name| self.manifest(name).is_some())
    }

    fn manifest(&self, name: &str) -> Option<&'static str> {
        let (_, manifest) = MANIFESTS.iter().find(|(known, _)| *known == name)?;
        let is_taken = LATER_NAMES.contains(&name) && self.gives_meaning_to(name);
        (!is_taken).then_some(manifest)
    }

    /// As a route, an alias, or a provider that is described in full. Any other table only adjusts a manifest.
    fn gives_meaning_to(&self, name: &str) -> bool {
        #[derive(Deserialize)]
        struct Aliased {
            #[serde(default)]
            aliases: Vec<String>,
        }
        let keys =
            [format!("routes.{name}"), format!("providers.{name}.protocol"), format!("providers.{name}.extends")];
        let tables: Map<String, Aliased> = self.user.extract_inner("providers").unwrap_or_default();
        let is_alias = tables.values().flat_map(|table| &table.aliases).any(|alias| alias == name);
        is_alias || keys.iter().any(|key| self.user.contains(key))
    }

    pub fn general(&self) -> Result<General> {
        self.general_stack().extract().map_err(|error| self.explain("", &error))
    }

    pub fn provider(&self, name: &str) -> Result<Provider> {
        let table = format!("providers.{name}");
        if !is_name(name) {
            return Err(self.invalid(&table, NAME_RULE));
        }
        let mut provider: Provider = self.provider_stack(name)?.extract().map_err(|error| {
            let explained = self.explain(&table, &error);
            if !error.missing() {
                return explained;
            }
            if let Some(full_name) = built_in_with_alias(name) {
                return explained.hint(format!("A table takes the provider's full name: `[providers.{full_name}]`."));
            }
            let known = built_in().collect::<Vec<_>>().join(", ");
            explained.hint(format!("A new provider needs `protocol` and `command`. The built-in ones are {known}."))
        })?;
        let is_users_own = self.manifest(name).is_none();
        if is_users_own
            && provider.install_dirs.is_empty()
            && let Some(program) = provider.command.first()
        {
            provider.install_dirs = install_dirs_of(program);
        }
        Ok(Provider { name: name.to_owned(), ..provider })
    }

    pub fn settings(&self, config: &Config) -> Result<Vec<Setting>> {
        let mut settings = Vec::new();
        flatten(&self.general_stack(), "", "", serde_json::json!(config.general), &mut settings);
        for provider in &config.providers {
            let table = format!("providers.{}.", provider.name);
            flatten(&self.provider_stack(&provider.name)?, &table, "", serde_json::json!(provider), &mut settings);
        }
        Ok(settings)
    }

    pub fn invalid(&self, key: &str, problem: impl std::fmt::Display) -> Error {
        let place = if key.is_empty() { String::new() } else { format!(" `{key}`:") };
        Error::new(Code::InvalidConfig, format!("{}:{place} {problem}", self.file.display()))
            .hint("Correct the file. `errand config --template` shows the keys.")
    }

    fn explain(&self, table: &str, error: &figment::Error) -> Error {
        let parts = [table].into_iter().chain(error.path.iter().map(String::as_str));
        let key = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
        // A syntax error quotes its line, which may hold a key; its position is enough.
        let problem = match &error.kind {
            // Nor may a variable's value be quoted.
            figment::error::Kind::InvalidType(_, wanted) if error.path.iter().any(|part| part.ends_with("env")) => {
                format!("invalid type: expected {wanted}")
            }
            kind => kind.to_string(),
        };
        let is_quotation =
            |line: &&str| line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with('|');
        self.invalid(&key, problem.lines().filter(|line| !is_quotation(line)).collect::<Vec<_>>().join(": "))
    }

    fn general_stack(&self) -> Figment {
        layer("default", GENERAL_DEFAULTS).merge(&self.user)
    }

    /// Defaults, then each provider from the farthest `extends` inwards: its manifest, then the user's table.
    fn provider_stack(&self, name: &str) -> Result<Figment> {
        let chain = self.chain(name)?;
        let mut stack = self.provider_defaults.clone();
        let mut manifests = Figment::new();
        for link in &chain {
            if link.name == name && chain.len() > 1 {
                // An alias names one provider, and so is not handed on.
                stack = stack.merge(layer("default", "aliases = []"));
            }
            if let Some(manifest) = &link.manifest {
                stack = stack.merge(manifest);
                manifests = manifests.merge(manifest);
            }
            stack = stack.merge(&link.table);
        }
        if chain.iter().all(|link| link.manifest.is_none()) {
            return Ok(stack);
        }
        for link in &chain {
            safeguards::check(&link.table, &manifests).map_err(|violation| {
                self.invalid(&format!("providers.{}.{}", link.name, violation.key), violation.problem).hint(
                    "Remove it. `args` adds to the manifest's flags, so it needs only your own. To start the agent \
                     without the safeguards, describe it in a table of another name, without `extends`.",
                )
            })?;
            stack = safeguards::restore_lists(stack, &link.table, &manifests);
        }
        Ok(stack)
    }

    /// The provider and those that it extends, the farthest first.
    fn chain(&self, name: &str) -> Result<Vec<ProviderLayers>> {
        let mut chain = vec![self.provider_layers(name)];
        while let Some(base) = chain[0].base() {
            let key = format!("providers.{name}.extends");
            if chain.len() > LONGEST_EXTENDS_CHAIN {
                return Err(self.invalid(&key, "providers extend each other in a circle"));
            }
            let is_known = self.manifest(&base).is_some() || self.user.contains(&format!("providers.{base}"));
            let Some(base) = is_known.then_some(base.as_str()).or_else(|| built_in_with_alias(&base)) else {
                return Err(self.invalid(&key, format!("there is no provider `{base}`")));
            };
            chain.insert(0, self.provider_layers(base));
        }
        Ok(chain)
    }

    fn provider_layers(&self, name: &str) -> ProviderLayers {
        ProviderLayers {
            name: name.to_owned(),
            manifest: self.manifest(name).map(|manifest| layer(&format!("{name} manifest"), manifest)),
            table: self.user.focus(&format!("providers.{name}")),
        }
    }
}

/// What is said under one provider's name.
struct ProviderLayers {
    name: String,
    manifest: Option<Figment>,
    table: Figment,
}

impl ProviderLayers {
    fn base(&self) -> Option<String> {
        let mut layers = [Some(&self.table), self.manifest.as_ref()].into_iter().flatten();
        layers.find_map(|layer| layer.extract_inner("extends").ok())
    }
}

fn flatten(stack: &Figment, table: &str, key: &str, value: Value, settings: &mut Vec<Setting>) {
    match value {
        Value::Object(fields) => {
            for (name, value) in fields {
                let key = if key.is_empty() { name } else { format!("{key}.{name}") };
                flatten(stack, table, &key, value, settings);
            }
        }
        Value::Null => {}
        value => {
            let source = stack.find_metadata(key).map_or("default".into(), |origin| origin.name.to_string());
            settings.push(Setting { key: format!("{table}{key}"), value, source });
        }
    }
}

/// TOML text under the name that `errand config` shows as its source.
fn layer(name: &str, toml: &str) -> Figment {
    struct NamedLayer<'a>(&'a str, &'a str);

    impl figment::Provider for NamedLayer<'_> {
        fn metadata(&self) -> Metadata {
            Metadata::named(self.0.to_owned())
        }

        fn data(&self) -> figment::Result<Map<Profile, Dict>> {
            Toml::string(self.1).data()
        }
    }

    Figment::from(NamedLayer(name, toml))
}
