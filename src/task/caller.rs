//! Who asks, and what it may do itself.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Access, ToolServer};

/// Who asks, as far as the door can tell.
#[derive(Clone, Debug)]
pub struct Caller {
    pub name: String,
    role: CallerRole,
    /// Where the caller works, if known.
    pub workspace: Option<PathBuf>,
    /// The further folders that an editor has open.
    pub other_workspaces: Vec<PathBuf>,
    /// What the caller may do itself, if known. A task never gets more.
    pub access: Option<Access>,
    /// Where its sandbox lets it do what, if that differs by place. Paths have their symlinks resolved.
    pub places: Vec<(PathBuf, Access)>,
    pub grants: Grants,
    /// How many agents of the client's own stand above the one that asks.
    pub depth: u32,
    /// For its tasks, by name. They hold secrets, and so are no part of a request, which is stored.
    pub mcp_servers: BTreeMap<String, ToolServer>,
}

/// Only the constructors of [`Caller`] give one out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum CallerRole {
    Person,
    /// A model at the command line. Its shell can do all that the user's can, so the config does not bind it.
    AgentsShell,
    /// A model that calls errand's tools, and reaches only its own project's tasks.
    Parent,
    Model,
}

/// What the user's own command line or sign-in lets a caller ask for, beyond the config.
#[derive(Clone, Debug, Default)]
pub struct Grants {
    pub in_place: bool,
    /// It may turn approvals on, since it shows the requests to its user.
    pub approvals: bool,
    /// The names of the MCP servers that it may supply.
    pub mcp_servers: Vec<String>,
}

impl Caller {
    /// Someone at a terminal, or in a browser that they have signed in.
    pub fn person(name: &str) -> Self {
        Self::new(name, CallerRole::Person)
    }

    pub fn agents_shell(name: &str) -> Self {
        Self::new(name, CallerRole::AgentsShell)
    }

    pub fn parent(name: &str) -> Self {
        Self::new(name, CallerRole::Parent)
    }

    /// An ACP client, a program with the token, or errand itself.
    pub fn model(name: &str) -> Self {
        Self::new(name, CallerRole::Model)
    }

    /// The person to whom this client has put a request, as its protocol promises.
    pub fn its_user(&self) -> Self {
        Self { role: CallerRole::Person, ..self.clone() }
    }

    fn new(name: &str, role: CallerRole) -> Self {
        Self {
            name: name.into(),
            role,
            workspace: None,
            other_workspaces: Vec::new(),
            access: None,
            places: Vec::new(),
            grants: Grants::default(),
            depth: 0,
            mcp_servers: BTreeMap::new(),
        }
    }

    /// Only a person approves a request, raises a cap or signs a browser in.
    pub fn is_person(&self) -> bool {
        self.role == CallerRole::Person
    }

    /// Whether it must keep to the config's directories, deadlines and switches.
    pub fn is_bound_by_config(&self) -> bool {
        matches!(self.role, CallerRole::Parent | CallerRole::Model)
    }

    pub fn is_parent(&self) -> bool {
        self.role == CallerRole::Parent
    }

    pub fn workspaces(&self) -> impl Iterator<Item = &Path> {
        self.workspace.iter().chain(&self.other_workspaces).map(PathBuf::as_path)
    }

    /// Its workspaces but the home directory, which is where a caller stands when it has no project.
    pub fn project_folders(&self, home: &Path) -> impl Iterator<Item = &Path> {
        self.workspaces().filter(move |folder| !home.starts_with(folder))
    }

    /// What the caller may do in the directory, if known. The innermost place decides, but a
    /// directory that holds anything the caller cannot read is closed as a whole.
    pub fn access_in(&self, directory: Option<&Path>) -> Option<Access> {
        let Some(directory) = directory else { return self.access };
        if self.places.iter().any(|(path, access)| *access == Access::None && path.starts_with(directory)) {
            return Some(Access::None);
        }
        self.access_at(directory)
    }

    /// Likewise at the path itself, whatever lies below it.
    fn access_at(&self, place: &Path) -> Option<Access> {
        if self.places.is_empty() {
            return self.access;
        }
        let around = self.places.iter().filter(|(path, _)| place.starts_with(path));
        let innermost = around.min_by_key(|(path, access)| (Reverse(path.components().count()), *access));
        Some(innermost.map_or(Access::None, |(_, access)| *access))
    }

    pub fn may_read(&self, place: &Path) -> bool {
        self.access_at(place) != Some(Access::None)
    }

    /// What its own sandbox denies it by name.
    pub fn closed_places(&self) -> impl Iterator<Item = PathBuf> {
        let denied = self.places.iter().filter(|(path, access)| *access == Access::None && path.parent().is_some());
        denied.map(|(path, _)| path.clone())
    }

    pub fn reads_only_listed(&self) -> bool {
        !self.may_read(Path::new("/"))
    }

    /// Whether it may read wherever a caller with these places may.
    pub fn reads_all_of(&self, places: Vec<(PathBuf, Access)>) -> bool {
        let other = Self { places, ..Self::model("") };
        // Access changes only at a listed place.
        let listed = self.places.iter().chain(&other.places).map(|(path, _)| path.as_path());
        listed.chain([Path::new("/")]).all(|place| self.may_read(place) || !other.may_read(place))
    }
}
