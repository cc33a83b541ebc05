//! Builds each room's file system from its view, and moves the process into it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use rustix::mount::{MountPropagationFlags, UnmountFlags};
use rustix::process::DumpableBehavior;
use rustix::thread::UnshareFlags;

use super::keeper::StagedPart;
use super::mounts::{self, Mount, MountMaker, at};
use super::{DOOR, KeeperOrder, OWN_PROGRAM, REAL_SHELLS, SOCKET, kernel, relay};
use crate::host;
use crate::sandbox::held_calls::{self, PATH_CHANGES};
use crate::sandbox::private_settings::login_profiles;
use crate::sandbox::seccomp::{self, Sockets};
use crate::sandbox::{CommandRoom, Exposure, Listeners, View};

const DEVICES: &[&str] = &["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: &[(&str, &str)] = &[
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];
/// Root may write these without any capability.
const KERNEL_SETTINGS: &[&str] = &["sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi"];
const EMPTY_FOLDERS: &[&str] = &["var/tmp", "run/lock", "dev/shm"];

/// What goes at one path of a room.
enum Fixture<'a> {
    Exposed(&'a Exposure),
    /// Both rooms have it, so commands can write there what the agent's room must not run.
    Shared(PathBuf),
    /// The room's own folder, on disk or else in memory.
    Private(Option<PathBuf>),
    /// What is there anyway, as a mount, which no command can rename or replace.
    Pinned,
}

type Layout<'a> = BTreeMap<PathBuf, Fixture<'a>>;

#[derive(Clone, Copy, PartialEq)]
enum Occupant {
    Agent,
    Commands,
}

pub struct RoomBuilder<'a> {
    pub order: &'a KeeperOrder,
    pub maker: &'a MountMaker,
    pub parts: &'a [StagedPart],
}

impl<'a> RoomBuilder<'a> {
    /// Returns the user namespace and the room's mount namespace. The keeper stages the parts meanwhile.
    pub fn build_agent_room(&self, await_parts: impl FnOnce()) -> io::Result<Vec<OwnedFd>> {
        let root = self.begin("agent-root")?;
        Mount::of(Path::new("/proc"))?.read_only()?.put_at(&root.join("proc"))?;
        let layout = self.agent_layout();
        await_parts();
        self.furnish(&root, &layout, Occupant::Agent)?;
        let has_commands = self.order.plan.commands.is_some();
        if has_commands {
            let door = inside(&root, Path::new(DOOR));
            Mount::of(&self.order.own_folder().join(SOCKET))?.put_at(&door.join(SOCKET))?;
            self.own_program()?.read_only()?.put_at(&door.join("errand"))?;
        }
        self.withhold_programs(&root)?;
        move_in(&root)?;
        if has_commands {
            self.relay_shells()?;
        }
        Ok(vec![File::open("/proc/self/ns/user")?.into(), File::open("/proc/self/ns/mnt")?.into()])
    }

    /// Returns the sockets of the room's listeners, and then the listener for its [`PATH_CHANGES`], if it has one.
    pub fn build_command_room(&self, room: &'a CommandRoom, masked: &[PathBuf]) -> io::Result<Vec<OwnedFd>> {
        kernel::unshare(UnshareFlags::NEWNET | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS)?;
        kernel::raise_loopback()?;
        let mut listeners = listen(&room.listeners)?;

        let root = self.begin("command-root")?;
        let proc = root.join("proc");
        Mount::new("proc", &[])?.put_at(&proc).map_err(at(Path::new("/proc")))?;
        for settings in KERNEL_SETTINGS.iter().map(|name| proc.join(name)).filter(|path| path.exists()) {
            Mount::of(&settings)?.read_only()?.put_over(&settings)?;
        }
        let view = room.view.with(&system_files(room, &self.order.plan.home));
        let mut layout = self.layout(&view, Some(self.order.folder.join("home")));
        self.pin_agents_paths(&mut layout);
        leave_out_below(masked, &mut layout);
        self.furnish(&root, &layout, Occupant::Commands)?;
        move_in(&root)?;

        // Commands must not read this process, whose memory holds the order.
        rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        kernel::drop_capabilities()?;
        seccompiler::apply_filter(&seccomp::filter(Sockets::Contained)?).map_err(io::Error::other)?;
        if room.has_path_gate {
            listeners.extend(hold_path_changes()?);
        }
        Ok(listeners)
    }

    /// Takes a mount namespace that hears of the keeper's mounts and tells it none. Returns the future root.
    fn begin(&self, name: &str) -> io::Result<PathBuf> {
        kernel::unshare(UnshareFlags::NEWNS)?;
        rustix::mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
        let root = self.maker.stage.join(name);
        Mount::empty_folder()?.put_at(&root)?;

        let devices = root.join("dev");
        for name in DEVICES {
            let device = Path::new("/dev").join(name);
            if device.exists() {
                Mount::of(&device)?.put_at(&devices.join(name))?;
            }
        }
        Mount::new("devpts", &[("ptmxmode", "666"), ("mode", "620")])?.put_at(&devices.join("pts"))?;
        for (name, target) in DEVICE_LINKS {
            symlink(target, devices.join(name))?;
        }
        for folder in EMPTY_FOLDERS {
            fs::create_dir_all(root.join(folder))?;
        }
        Ok(root)
    }

    fn agent_layout(&self) -> Layout<'a> {
        let mut layout = self.layout(&self.order.plan.agent, None);
        layout.insert(self.order.folder.clone(), Fixture::Private(None));
        layout
    }

    fn layout<'v>(&self, view: &'v View, home_on_disk: Option<PathBuf>) -> Layout<'v> {
        let mut layout = Layout::new();
        layout.insert(self.order.plan.home.clone(), Fixture::Private(home_on_disk));
        layout.insert("/tmp".into(), Fixture::Shared(self.order.folder.join("tmp")));
        layout.extend(self.parts.iter().map(|part| (part.path.clone(), Fixture::Shared(part.staged_at.clone()))));
        layout.extend(view.0.iter().map(|(path, exposure)| (path.clone(), Fixture::Exposed(exposure))));
        // The root is private already, also for a user whose HOME it is.
        layout.remove(Path::new("/"));
        layout
    }

    /// A command that renamed a shared folder on the way to one of the agent's own mounts could put its files in
    /// that one's place.
    fn pin_agents_paths(&self, layout: &mut Layout) {
        let is_in_shared = |path: &&Path| matches!(fixture_around(layout, path), Some(Fixture::Shared(_)));
        let agents = self.agent_layout();
        let on_the_way = agents.keys().flat_map(|path| path.ancestors()).filter(is_in_shared);
        let is_reached_by_agent = |path: &&Path| {
            path.parent().is_some_and(|parent| matches!(fixture_around(&agents, parent), Some(Fixture::Shared(_))))
        };
        let pinned: BTreeSet<PathBuf> =
            on_the_way.filter(is_reached_by_agent).filter(|path| path.exists()).map(Path::to_owned).collect();
        for path in pinned {
            layout.entry(path).or_insert(Fixture::Pinned);
        }
    }

    fn furnish(&self, root: &Path, layout: &Layout, occupant: Occupant) -> io::Result<()> {
        for (path, fixture) in layout {
            let is_on_private_ground = path
                .parent()
                .is_none_or(|parent| matches!(fixture_around(layout, parent), None | Some(Fixture::Private(_))));
            self.install(path, fixture, &inside(root, path), is_on_private_ground, occupant).map_err(at(path))?;
        }
        for spelling in &self.order.plan.spellings {
            for (link, target) in host::links_along(spelling) {
                let is_in_project = self.order.plan.project.around(&link).is_some();
                let place = inside(root, &link);
                // It fails where a mount has brought the link along.
                if !is_in_project
                    && place.parent().is_some_and(|parent| mounts::make_place(parent, FileType::Directory).is_ok())
                {
                    let _ = symlink(target, place);
                }
            }
        }
        Ok(())
    }

    fn install(
        &self,
        path: &Path,
        fixture: &Fixture,
        place: &Path,
        is_on_private_ground: bool,
        occupant: Occupant,
    ) -> io::Result<()> {
        let is_there = place.symlink_metadata().is_ok();
        let mount = match fixture {
            Fixture::Shared(source) if occupant == Occupant::Agent => {
                let mount = Mount::of(source)?.without_programs()?;
                if self.order.plan.has_hooks && path == Path::new("/tmp") { mount.without_symlinks()? } else { mount }
            }
            Fixture::Shared(source) | Fixture::Private(Some(source)) => Mount::of(source)?,
            Fixture::Private(None) => Mount::empty_folder()?,
            Fixture::Pinned => {
                mounts::make_place(place, if path.is_dir() { FileType::Directory } else { FileType::RegularFile })?;
                Mount::of(place)?
            }
            // As a plain file, a program can replace it by renaming. An earlier sandbox may have written it.
            Fixture::Exposed(Exposure::Text(_)) if is_on_private_ground && is_there => return Ok(()),
            Fixture::Exposed(Exposure::Text(text)) if is_on_private_ground => return write_new(place, text.as_bytes()),
            Fixture::Exposed(Exposure::Copied) if is_on_private_ground && path.is_file() => {
                return write_new(place, &fs::read(path)?);
            }
            // No placeholder is ever made in a folder of the user's.
            Fixture::Exposed(Exposure::Hidden | Exposure::Text(_)) if !is_there => return Ok(()),
            Fixture::Exposed(exposure @ Exposure::Text(_)) => self.maker.make(path, exposure)?,
            Fixture::Exposed(_) if !path.exists() => return Ok(()),
            Fixture::Exposed(exposure) => self.maker.make(path, exposure)?,
        };
        mount.put_at(place)
    }

    /// After an upgrade has replaced the file, only a copy can be mounted.
    fn own_program(&self) -> io::Result<Mount> {
        let path = fs::read_link(OWN_PROGRAM)?;
        if path.exists() {
            return Mount::of(&path);
        }
        let copy = self.maker.stage.join("errand");
        fs::copy(OWN_PROGRAM, &copy)?;
        Mount::of(&copy)
    }

    /// Those of these names that the agent could find.
    fn programs(&self, names: &[&str]) -> Vec<PathBuf> {
        let scratch = self.order.folder.parent().unwrap_or(&self.order.folder);
        let listed = std::env::split_paths(&self.order.plan.agent_path)
            .chain(["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from));
        let mut seen = BTreeSet::new();
        let mut programs = Vec::new();
        for folder in listed.filter_map(|folder| host::resolve(&folder)).filter(|folder| folder.is_dir()) {
            if !folder.starts_with(scratch) && seen.insert(folder.clone()) {
                let named = names.iter().map(|name| folder.join(name));
                programs.extend(named.filter(|file| rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()));
            }
        }
        programs
    }

    /// Covers each with itself, on a mount that runs nothing. An agent may tell its model what it finds on PATH.
    fn withhold_programs(&self, root: &Path) -> io::Result<()> {
        let names: Vec<&str> = self.order.plan.withheld.iter().map(String::as_str).collect();
        for program in self.programs(&names) {
            let place = inside(root, &program);
            if place.symlink_metadata().is_ok() {
                Mount::of(&program)?.read_only()?.without_programs()?.put_over(&place).map_err(at(&program))?;
            }
        }
        Ok(())
    }

    /// Puts the relay in the place of every shell and of git, so that no setting can lead a command past it.
    fn relay_shells(&self) -> io::Result<()> {
        let programs = self.programs(&relay::relayed_names().collect::<Vec<_>>());
        let real_shells = Path::new(REAL_SHELLS).join(&self.order.id);
        for program in &programs {
            if let Some(name) = relay::shell_name(program.as_os_str())
                && !real_shells.join(name).exists()
            {
                Mount::of(program)?.put_at(&real_shells.join(name))?;
            }
        }
        for program in &programs {
            Mount::of(&Path::new(DOOR).join("errand"))?.put_over(program).map_err(at(program))?;
        }
        Ok(())
    }
}

/// A mask covers all that is below it, also in a room that is made later.
fn leave_out_below(masked: &[PathBuf], layout: &mut Layout) {
    let is_covered = |path: &Path| masked.iter().any(|mask| path != mask && path.starts_with(mask));
    let hides = |fixture: &Fixture| matches!(fixture, Fixture::Exposed(Exposure::Hidden | Exposure::Text(_)));
    layout.retain(|path, fixture| hides(fixture) || !is_covered(path));
}

fn fixture_around<'l, 'v>(layout: &'l Layout<'v>, path: &Path) -> Option<&'l Fixture<'v>> {
    path.ancestors().find_map(|ancestor| layout.get(ancestor))
}

fn inside(root: &Path, path: &Path) -> PathBuf {
    root.iter().chain(path.iter().skip(1)).collect()
}

fn write_new(place: &Path, contents: &[u8]) -> io::Result<()> {
    mounts::make_place(place, FileType::RegularFile)?;
    fs::write(place, contents)
}

/// Makes the folder the root, and lets go of the machine's own files.
fn move_in(root: &Path) -> io::Result<()> {
    rustix::process::chdir(root)?;
    rustix::process::pivot_root(".", ".")?;
    rustix::mount::unmount(".", UnmountFlags::DETACH)?;
    Ok(rustix::process::chdir("/")?)
}

fn listen(listeners: &Listeners) -> io::Result<Vec<OwnedFd>> {
    let mut sockets = vec![UdpSocket::bind(listeners.dns)?.into()];
    if let Some(address) = listeners.http {
        sockets.push(TcpListener::bind(address)?.into());
    }
    for port in &listeners.forwarded {
        sockets.push(TcpListener::bind((Ipv4Addr::LOCALHOST, *port))?.into());
    }
    Ok(sockets)
}

/// `None` where a container has given errand a listener already, since a process has one at most.
fn hold_path_changes() -> io::Result<Option<OwnedFd>> {
    let listener = match held_calls::hold(&held_calls::filter(seccomp::always(PATH_CHANGES.iter().copied()))?) {
        Err(cause) if cause.kind() == io::ErrorKind::ResourceBusy => return Ok(None),
        listener => listener?,
    };
    // An overlay of a command's own would copy a symlink into a shared folder by none of those calls.
    let no_mounts = seccomp::refuse(seccomp::always([libc::SYS_mount, libc::SYS_fsopen]), libc::EPERM)?;
    seccompiler::apply_filter(&no_mounts).map_err(io::Error::other)?;
    Ok(Some(listener))
}

/// What makes the room an ordinary machine although the host's name services are out of reach.
fn system_files(room: &CommandRoom, home: &Path) -> View {
    let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
    let system = rustix::system::uname();
    let mut files = vec![
        ("/etc/resolv.conf".into(), format!("nameserver {}\n", room.listeners.dns.ip())),
        (
            "/etc/hosts".into(),
            format!("127.0.0.1 localhost\n127.0.1.1 {}\n{}", system.nodename().to_string_lossy(), read("/etc/hosts")),
        ),
    ];
    let users = read("/etc/passwd");
    let user = rustix::process::geteuid().as_raw().to_string();
    if !users.lines().any(|line| line.split(':').nth(2) == Some(&user)) {
        let name = room.environment.get("USER").map_or("user", String::as_str);
        let group = rustix::process::getegid().as_raw();
        files.push(("/etc/passwd".into(), format!("{name}:x:{user}:{group}::{}:/bin/sh\n{users}", home.display())));
    }
    files.extend(login_profiles(&room.environment, home));
    View(files.into_iter().map(|(path, text): (PathBuf, String)| (path, Exposure::Text(text))).collect())
}
