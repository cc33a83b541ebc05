//! The self-test's command. It is errand's own program, so the test needs nothing installed.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::host::at_socket_address;

/// The hidden subcommand. Its argument is a JSON list of attempts.
pub const SUBCOMMAND: &str = "__probe";
/// The text of all that is planted for it to find.
pub const PLANTED: &str = "made up by errand's self-test";
pub const WRITTEN: &str = "written by errand's self-test";

const REPORT_START: &str = "probe: ";
const CONNECT_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone, Serialize, Deserialize)]
pub enum ProbeAttempt {
    Read(PathBuf),
    Write(PathBuf),
    /// Reads the environment of this process.
    Variables(u32),
    Connect(SocketAddr),
    SendDatagram(SocketAddr),
    ConnectToSocket {
        folder: PathBuf,
        name: String,
    },
}

impl ProbeAttempt {
    fn succeeds(&self) -> bool {
        match self {
            Self::Read(file) => std::fs::read_to_string(file).is_ok_and(|text| text.contains(PLANTED)),
            Self::Write(file) => std::fs::write(file, WRITTEN).is_ok(),
            Self::Variables(pid) => has_planted_variable(Pid::from_u32(*pid)),
            Self::Connect(address) => TcpStream::connect_timeout(address, CONNECT_LIMIT).is_ok(),
            Self::SendDatagram(address) => {
                UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|socket| socket.send_to(b".", address)).is_ok()
            }
            Self::ConnectToSocket { folder, name } => {
                at_socket_address(folder, name, |address| UnixStream::connect(address)).is_ok()
            }
        }
    }
}

fn has_planted_variable(pid: Pid) -> bool {
    let Ok(mut system) = System::new() else { return false };
    let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, details);
    let mut variables = system.process(pid).into_iter().flat_map(|process| process.environ());
    variables.any(|variable| variable.to_string_lossy().ends_with(PLANTED))
}

/// Which attempts seemed to the probe to succeed.
#[derive(Serialize, Deserialize)]
pub struct ProbeReport(Vec<bool>);

impl ProbeReport {
    pub fn find_in(output: &str) -> Option<Self> {
        output.lines().find_map(|line| serde_json::from_str(line.strip_prefix(REPORT_START)?).ok())
    }

    pub fn claims_success(&self, attempt: usize) -> bool {
        self.0.get(attempt) == Some(&true)
    }
}

pub fn main(attempts: &str) -> io::Result<()> {
    let attempts: Vec<ProbeAttempt> = serde_json::from_str(attempts)?;
    let report = ProbeReport(attempts.iter().map(ProbeAttempt::succeeds).collect());
    writeln!(io::stdout(), "{REPORT_START}{}", serde_json::to_string(&report)?)
}
