//! Finds roles: errand's own, and the user's agent files. None comes from a task's directory.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::config::{Config, Provider};
use crate::context::DoorContext;
use crate::policy::places;
use crate::task::limits::ROLE_BYTES;
use crate::task::{Access, Code, Error, Result, Role, front_matter, text};

const DEEPEST: usize = 3;
/// What an agent file says for "the model that is in use".
const INHERIT: &str = "inherit";

pub struct Roles<'a> {
    /// Of two with one name, the earlier counts.
    files: Vec<RoleFile<'a>>,
    own_folder: PathBuf,
    config: &'a Config,
}

struct RoleFile<'a> {
    path: PathBuf,
    /// The provider whose agent file it is.
    owner: Option<&'a Provider>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RoleKeys {
    name: Option<String>,
    description: Option<String>,
    provider: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    access: Option<Access>,
    /// In an agent's file they are that agent's business. In errand's own they are mistakes.
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

impl<'a> Roles<'a> {
    pub fn find(config: &'a Config, context: &DoorContext) -> Self {
        let DoorContext { ambient, paths, .. } = context;
        let own_folder = paths.roles();
        let mut files: Vec<RoleFile> = markdown_in(&own_folder).map(|path| RoleFile { path, owner: None }).collect();
        for provider in &config.providers {
            for entry in &provider.role_dirs {
                let folder = places::moved_for(provider, entry, &[&provider.env, ambient], paths);
                files.extend(markdown_in(&folder).map(|path| RoleFile { path, owner: Some(provider) }));
            }
        }
        Self { files, own_folder, config }
    }

    /// Those that can be read.
    pub fn list(&self) -> Vec<Role> {
        let mut roles: Vec<Role> = Vec::new();
        for role in self.files.iter().flat_map(|file| file.read(self.config)) {
            if !roles.iter().any(|earlier| earlier.name.eq_ignore_ascii_case(&role.name)) {
                roles.push(role);
            }
        }
        roles
    }

    /// Why each other file is no role.
    pub fn problems(&self) -> Vec<Error> {
        self.files.iter().filter_map(|file| file.read(self.config).err()).collect()
    }

    /// A broken file of that name is an error, and never gives way to a later one.
    pub fn named(&self, name: &str) -> Result<Role> {
        for file in &self.files {
            let has_file_name = file.name().eq_ignore_ascii_case(name);
            match file.read(self.config) {
                Ok(role) if has_file_name || role.name.eq_ignore_ascii_case(name) => return Ok(role),
                Err(error) if has_file_name => return Err(error),
                _ => {}
            }
        }
        let names: Vec<String> = self.list().into_iter().map(|role| role.name).collect();
        let write = format!("A role is a Markdown file in {}.", self.own_folder.display());
        let hint = if names.is_empty() { write } else { format!("Choose one of {}. {write}", names.join(", ")) };
        Err(Error::invalid(format!("there is no role `{}`", text::label(name)), hint))
    }
}

impl RoleFile<'_> {
    fn name(&self) -> String {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        stem.strip_suffix(".agent").unwrap_or(&stem).to_owned()
    }

    fn read(&self, config: &Config) -> Result<Role> {
        let unusable = |cause: String| {
            Error::new(Code::InvalidConfig, format!("cannot use the role in {}: {cause}", self.path.display()))
                .hint("A role has front matter between two `---` lines, and its instructions below that.")
        };
        let source = read_text(&self.path).map_err(unusable)?;
        let (keys, body): (RoleKeys, _) = front_matter::parse(&source).map_err(unusable)?;
        let has_broken_rules =
            body.len() == source.len() && source.starts_with(['-', '—', '–', '`']) && source.lines().any(is_setting);
        if has_broken_rules || starts_with_settings(body) {
            return Err(unusable("its front matter does not stand between two `---` lines".into()));
        }
        if let Some(key) = keys.others.keys().next().filter(|_| self.owner.is_none()) {
            let known = "name, description, provider, model, effort and access";
            return Err(unusable(format!("it has the key `{}`, and a role's are {known}", text::label(key))));
        }
        let (provider, own_model) = match keys.provider.as_deref().and_then(|named| named.split_once(':')) {
            Some((provider, model)) => (Some(provider.to_owned()), Some(model.to_owned())),
            None => (keys.provider, None),
        };
        let provider = provider.map(|name| config.full_name(&name).to_owned());
        Ok(Role {
            name: text::label(&keys.name.unwrap_or_else(|| self.name())),
            description: text::label(&keys.description.unwrap_or_default()),
            file: self.path.clone(),
            provider: provider.or(self.owner.map(|provider| provider.name.clone())),
            model: own_model.or(keys.model).filter(|model| model != INHERIT),
            effort: keys.effort,
            access: keys.access,
            instructions: body.trim().to_owned(),
        })
    }
}

/// Whether keys stand above a `---` line in the text, as when the opening one is missing or doubled.
fn starts_with_settings(body: &str) -> bool {
    let Some((above, _)) = body.trim_start().split_once("\n---") else { return false };
    above.lines().any(is_setting) && above.lines().all(|line| line.contains(':') || line.starts_with(' '))
}

fn is_setting(line: &str) -> bool {
    ["provider:", "model:", "effort:", "access:"].iter().any(|key| line.trim_start().starts_with(key))
}

fn read_text(file: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    // UTF-16 takes two bytes for one.
    let most = 2 * ROLE_BYTES as u64 + 8;
    std::fs::File::open(file)
        .and_then(|file| file.take(most).read_to_end(&mut bytes))
        .map_err(|cause| cause.to_string())?;
    match text::decode(&bytes) {
        (source, _) if source.len() > ROLE_BYTES => Err("it is over 64 KiB".into()),
        (_, true) => Err("it is not UTF-8 text, so save it as that".into()),
        (source, false) => Ok(source.replace("\r\n", "\n").replace('\r', "\n").trim_start().to_owned()),
    }
}

fn markdown_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = walkdir::WalkDir::new(folder).follow_links(true).min_depth(1).max_depth(DEEPEST).sort_by_file_name();
    let entries = walk.into_iter().filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let files = entries.flatten().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
    files.filter(|path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md")))
}
