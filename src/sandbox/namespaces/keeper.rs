//! The process that makes a sandbox's namespaces, and later lays masks over the project in both rooms.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::mount::MountPropagationFlags;
use rustix::process::{Signal, WaitOptions};
use rustix::thread::UnshareFlags;

use super::copy_mount::{self, Borrowing, ProjectFilter};
use super::kernel::{self, IdentityMaps};
use super::mounts::{self, Mount, MountMaker, at};
use super::rooms::RoomBuilder;
use super::server::CommandServer;
use super::{KeeperOrder, KeeperReply, SOCKET, frames};
use crate::host::{self, alarm, process};
use crate::sandbox::{CommandRoom, Exposure, View};

/// The commands' room takes most of a sandbox's time, and made at once it would hold up the agent's start. No model
/// asks for a command as soon as this.
const AGENTS_HEAD_START: Duration = Duration::from_millis(250);

/// A part of the project, mounted once for both rooms. What is mounted on it later appears in both.
pub struct StagedPart {
    pub path: PathBuf,
    pub staged_at: PathBuf,
}

/// The body of `errand __sandbox`. Stdin is the supervisor's socket, and stdout the one for the commands' room.
///
/// # Safety
///
/// The process must have only one thread.
#[expect(unsafe_code, reason = "it forks")]
pub unsafe fn main() -> ExitCode {
    let socket = |file: std::os::fd::BorrowedFd| file.try_clone_to_owned().map(UnixStream::from);
    let Ok(supervisor) = socket(io::stdin().as_fd()) else { return ExitCode::FAILURE };
    let Ok(room_report) = socket(io::stdout().as_fd()) else { return ExitCode::FAILURE };
    // SAFETY: the caller has one thread.
    match unsafe { keep(&supervisor, room_report) } {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            report(&supervisor, Err(cause));
            ExitCode::FAILURE
        }
    }
}

#[expect(unsafe_code, reason = "it forks")]
unsafe fn keep(supervisor: &UnixStream, room_report: UnixStream) -> io::Result<()> {
    alarm::set_for_good();
    let nothing = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&nothing)?;
    rustix::stdio::dup2_stdout(&nothing)?;
    let (order, _): (KeeperOrder, _) = frames::receive(supervisor)?;
    let listener = host::at_socket_address(&order.own_folder(), SOCKET, |address| UnixListener::bind(address))?;

    IdentityMaps::of_this_user().enter_new_namespaces()?;
    rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let maker = MountMaker { stage: order.own_folder().join("stage"), changes: order.folder.join("changes") };
    Mount::empty_folder()?.put_at(&maker.stage)?;
    rustix::mount::mount_change(&maker.stage, MountPropagationFlags::SHARED)?;
    let parts = parts_of(&order.plan.project, &maker);
    let builder = RoomBuilder { order: &order, maker: &maker, parts: &parts };

    let (mut hears_of_parts, mut tells_of_parts) = io::pipe()?;
    // SAFETY: nothing has started a thread.
    let Some(agent_room_maker) = unsafe { process::fork() }? else {
        drop(tells_of_parts);
        let await_parts = || {
            // The keeper has failed, and reports why.
            if hears_of_parts.read_exact(&mut [0]).is_err() {
                std::process::exit(0);
            }
        };
        report(supervisor, builder.build_agent_room(await_parts));
        std::process::exit(0);
    };
    let borrowings = stage(&order.plan.project, &parts, &maker)?;
    tells_of_parts.write_all(&[0])?;
    drop((hears_of_parts, tells_of_parts));
    let ended = rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(agent_room_maker), WaitOptions::empty()))?;
    if ended.is_some_and(|(_, status)| status.signaled()) {
        // The supervisor waits for its report, and now hears the keeper's end instead.
        return Ok(());
    }

    let due = Instant::now() + AGENTS_HEAD_START;
    let mut unbuilt =
        order.plan.commands.as_ref().map(|room| UnbuiltRoom { room, listener, room_report, due, masked: Vec::new() });
    let filter = borrowings.iter().find_map(|borrowing| match borrowing {
        Borrowing::Filtered(filter) => Some(filter),
        Borrowing::Mounted(_) => None,
    });
    loop {
        let need = next_need(supervisor, filter, unbuilt.as_ref())?;
        filter.map_or(Ok(()), ProjectFilter::cover)?;
        match need {
            Need::Masks => {
                let Ok((masks, _)) = frames::receive::<View>(supervisor) else { return Ok(()) };
                report(supervisor, refresh(&parts, &borrowings, &masks, &maker).map(|()| Vec::new()));
                if let Some(room) = &mut unbuilt {
                    room.masked.extend(masks.0.into_keys());
                }
            }
            // SAFETY: nothing has started a thread.
            Need::CommandRoom => unbuilt.take().map_or(Ok(()), |room| unsafe { room.build(&builder, supervisor) })?,
            Need::Cover => {}
        }
    }
}

/// What the keeper wakes for.
enum Need {
    Masks,
    CommandRoom,
    /// Only the filter has news.
    Cover,
}

fn next_need(supervisor: &UnixStream, filter: Option<&ProjectFilter>, room: Option<&UnbuiltRoom>) -> io::Result<Need> {
    let mut sources = vec![PollFd::new(supervisor, PollFlags::IN)];
    sources.extend(room.map(|room| PollFd::new(&room.listener, PollFlags::IN)));
    sources.extend(filter.map(|filter| PollFd::new(&filter.news, PollFlags::IN)));
    let time_left = || Timespec::try_from(room?.due.saturating_duration_since(Instant::now())).ok();
    let ready = rustix::io::retry_on_intr(|| rustix::event::poll(&mut sources, time_left().as_ref()))?;
    let is_ready = |source: &PollFd| !source.revents().is_empty();
    Ok(match &sources[..] {
        [supervisor, ..] if is_ready(supervisor) => Need::Masks,
        [_, listener, ..] if room.is_some() && (ready == 0 || is_ready(listener)) => Need::CommandRoom,
        _ => Need::Cover,
    })
}

/// The commands' room, until its time has come or a command asks for it.
struct UnbuiltRoom<'a> {
    room: &'a CommandRoom,
    listener: UnixListener,
    room_report: UnixStream,
    due: Instant,
    /// The paths of the masks that were laid before it.
    masked: Vec<PathBuf>,
}

impl<'a> UnbuiltRoom<'a> {
    /// Returns once it stands. A mask would miss it while it has taken the project's mount and not yet placed it.
    ///
    /// # Safety
    ///
    /// The process must have only one thread.
    #[expect(unsafe_code, reason = "it forks")]
    unsafe fn build(self, builder: &RoomBuilder<'a>, supervisor: &UnixStream) -> io::Result<()> {
        let (mut room_stands, while_building) = io::pipe()?;
        // The next child is process 1, and takes every command with it when it ends.
        kernel::unshare(UnshareFlags::NEWPID)?;
        // SAFETY: the caller has one thread.
        if unsafe { process::fork() }?.is_none() {
            // SAFETY: this process never returns to the owner of that descriptor.
            unsafe { rustix::io::close(std::os::fd::AsRawFd::as_raw_fd(supervisor)) };
            self.run(builder, while_building);
        }
        drop((self, while_building));
        io::copy(&mut room_stands, &mut io::sink()).map(drop)
    }

    fn run(self, builder: &RoomBuilder<'a>, while_building: io::PipeWriter) -> ! {
        let build = || {
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
            builder.build_command_room(self.room, &self.masked)
        };
        let sockets = build();
        let stands = sockets.is_ok();
        report(&self.room_report, sockets);
        drop((self.room_report, while_building));
        if stands {
            CommandServer::new(self.room, &builder.order.plan.agent).run(self.listener);
        }
        std::process::exit(1)
    }
}

/// A supervisor that no longer listens is about to end this process.
fn report(socket: &UnixStream, outcome: io::Result<Vec<OwnedFd>>) {
    let files: Vec<_> = outcome.iter().flatten().map(AsFd::as_fd).collect();
    let reply: KeeperReply = outcome.as_ref().map(|_| ()).map_err(ToString::to_string);
    let _ = frames::send(socket, &reply, &files);
}

fn parts_of(project: &View, maker: &MountMaker) -> Vec<StagedPart> {
    let place = |number: usize| maker.stage.join(format!("part-{number}"));
    project
        .0
        .keys()
        .enumerate()
        .map(|(number, path)| StagedPart { path: path.clone(), staged_at: place(number) })
        .collect()
}

/// The stage is shared, so each part appears in a room that is being made, as does what is later mounted on it.
fn stage(project: &View, parts: &[StagedPart], maker: &MountMaker) -> io::Result<Vec<Borrowing>> {
    let stage_one = |StagedPart { path, staged_at }: &StagedPart| {
        stage_part(path, &project.0[path], maker, staged_at).map_err(at(path))
    };
    parts.iter().map(stage_one).collect()
}

fn stage_part(path: &Path, exposure: &Exposure, maker: &MountMaker, place: &Path) -> io::Result<Borrowing> {
    let mut borrowing = Borrowing::NOTHING;
    match exposure {
        Exposure::Copy(copy) => borrowing = copy_mount::stage(path, copy, maker, place)?,
        Exposure::ReadOnly => maker.steady_read_only(path)?.put_at(place)?,
        _ => maker.make(path, exposure)?.put_at(place)?,
    }
    Ok(borrowing)
}

fn refresh(parts: &[StagedPart], borrowings: &[Borrowing], masks: &View, maker: &MountMaker) -> io::Result<()> {
    if !borrowings.iter().all(Borrowing::is_intact) {
        return Err(io::Error::other("an ignored folder is no longer mounted in the copy"));
    }
    for part in parts {
        // It fails on a part that is no overlay, and so remembers nothing.
        let _ = mounts::forget_lookups(&part.staged_at);
    }
    for (path, mask) in &masks.0 {
        for part in parts {
            let Ok(inside) = path.strip_prefix(&part.path) else { continue };
            let place: PathBuf = part.staged_at.iter().chain(inside).collect();
            if place.canonicalize().is_ok_and(|real| real == place) {
                maker
                    .make(&place, mask)
                    .and_then(Mount::read_only)
                    .and_then(|mount| mount.put_over(&place))
                    .map_err(at(path))?;
            }
        }
    }
    Ok(())
}
