//! Rules as a Landlock ruleset, which can only grant. A path is hidden by granting everything around it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::ops::Bound;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{Mode, OFlags};

use crate::host::{self, Environment};
use crate::sandbox::rules::{Permit, Reach, Rules};

/// Linux 5.13. What later versions add for commands, seccomp and the broker hold too.
const REQUIRED: ABI = ABI::V1;
/// Adds the agent's Unix sockets, where the kernel has that.
const WANTED: ABI = ABI::V9;

/// The rest of `/dev` has the user's terminals and shared memory.
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// Where the C library looks up hosts and users.
const NAME_SERVICES: &[&str] = &["/run/systemd/resolve", "/run/systemd/userdb", "/run/nscd", "/var/lib/sss/pipes"];

/// Landlock's first version refuses every rename and link from one folder to another.
pub fn moves_between_folders() -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::Refer).is_ok()
}

pub fn ruleset(rules: &Rules, environment: &Environment) -> io::Result<RulesetCreated> {
    let has_abstract_bus = environment.get(host::BUS_VARIABLE).is_some_and(|address| address.contains("abstract="));
    let needs_abstract_sockets = has_abstract_bus && rules.reach == Reach::NetworkAndKeyring;
    let scopes = if needs_abstract_sockets { BitFlags::EMPTY } else { Scope::AbstractUnixSocket.into() };
    let ruleset = empty_ruleset(scopes).map_err(|_| io::Error::other("the kernel has no Landlock, or it is off"))?;
    let mut grants = LandlockGrants { ruleset, rules };
    // Runtimes list every folder above their own, and that right cannot stop at a hidden one.
    grants.path(Path::new("/"), AccessFs::ReadDir.into())?;
    grants.path(Path::new("/proc"), AccessFs::ReadFile.into())?;
    for (path, permit) in rules.paths.iter().filter(|(_, permit)| **permit > Permit::Hidden) {
        // Each on its own, so that a read-only path in a writable folder leaves new files there readable.
        grants.around(path, Permit::Read)?;
        if *permit == Permit::Write {
            grants.around(path, Permit::Write)?;
        }
    }
    for device in DEVICES {
        grants.path(Path::new(device), AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev)?;
    }
    for socket in NAME_SERVICES.iter().map(PathBuf::from).chain(host::session_bus(environment)) {
        grants.path(&socket, AccessFs::ResolveUnix.into())?;
    }
    Ok(grants.ruleset)
}

fn empty_ruleset(scopes: BitFlags<Scope>) -> Result<RulesetCreated, RulesetError> {
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(REQUIRED))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(WANTED))?;
    if scopes.is_empty() { ruleset } else { ruleset.scope(scopes)? }.create()
}

struct LandlockGrants<'a> {
    ruleset: RulesetCreated,
    rules: &'a Rules,
}

/// Where a folder's entry has a stricter rule than the folder.
enum Stricter {
    Itself,
    Below,
}

impl<'a> LandlockGrants<'a> {
    /// Grants all of `path` but the stricter paths in it.
    fn around(&mut self, path: &Path, permit: Permit) -> io::Result<()> {
        let rights = if permit == Permit::Write { AccessFs::from_all(WANTED) } else { AccessFs::from_read(WANTED) };
        let stricter = self.stricter_entries(path, permit);
        if stricter.is_empty() {
            return self.path(path, rights);
        }
        let Ok(folder) = File::open(path) else { return Ok(()) };
        for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
            // A link is judged by where it leads.
            let Some(kind) = entry.file_type().ok().filter(|kind| !kind.is_symlink()) else { continue };
            let name = entry.file_name();
            match stricter.get(name.as_os_str()) {
                Some(Stricter::Itself) => {}
                Some(Stricter::Below) if kind.is_dir() => self.around(&entry.path(), permit)?,
                _ => {
                    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
                    if let Ok(file) = rustix::fs::openat(&folder, &name, flags, Mode::empty()) {
                        self.file(file.as_fd(), kind.is_dir(), rights)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The names in `folder` that lead to a path with less than `permit`.
    fn stricter_entries(&self, folder: &Path, permit: Permit) -> BTreeMap<&'a OsStr, Stricter> {
        let is_writable = self.rules.permit_at(folder) == Permit::Write;
        let after = self.rules.paths.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        let mut entries = BTreeMap::new();
        for (path, its_permit) in after.take_while(|(path, _)| path.starts_with(folder)) {
            // Giving up new files in a writable folder is too much to pay for a path that is not there.
            if *its_permit >= permit || (is_writable && !path.exists()) {
                continue;
            }
            let mut parts = path.iter().skip(folder.iter().count());
            let name = parts.next().unwrap_or_default();
            let stricter = if parts.next().is_none() { Stricter::Itself } else { Stricter::Below };
            // Outer paths come first, and decide.
            entries.entry(name).or_insert(stricter);
        }
        entries
    }

    /// What is missing, or closed to the user, needs no grant.
    fn path(&mut self, path: &Path, rights: BitFlags<AccessFs>) -> io::Result<()> {
        let Ok(file) = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) else { return Ok(()) };
        let file = File::from(file);
        self.file(file.as_fd(), file.metadata()?.is_dir(), rights)
    }

    fn file(&mut self, file: BorrowedFd, is_folder: bool, rights: BitFlags<AccessFs>) -> io::Result<()> {
        let rights = if is_folder { rights } else { rights & AccessFs::from_file(WANTED) };
        (&mut self.ruleset).add_rule(PathBeneath::new(file, rights)).map(drop).map_err(io::Error::other)
    }
}
