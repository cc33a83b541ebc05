//! A scriptable agent that speaks the real protocols: `fake_agent PROTOCOL [--start=STEPS] [--hello=JSON]`.
//!
//! A task that is a JSON array is the script (see [`script`]); any other is echoed. `--start` runs steps
//! before the handshake, and `--hello` replaces fields of the handshake's replies. Everything that the
//! agent is given goes to `~/.fake/PID.jsonl`.
#![allow(clippy::disallowed_methods, clippy::print_stderr)]

mod acp;
mod claude;
mod codex;
mod mcp;
mod peer;
mod script;
mod sessions;

fn main() {
    // Codex's second process. The fake Codex sends it nothing.
    if std::env::args().any(|argument| argument == "exec-server") {
        std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).unwrap();
        return;
    }
    let mut peer = peer::Peer::new();
    match std::env::args().nth(1).as_deref() {
        Some("acp") => acp::serve(&mut peer),
        Some("claude") => claude::serve(&mut peer),
        Some("codex") => codex::serve(&mut peer),
        #[expect(clippy::zombie_processes, reason = "it is to be an orphan")]
        Some("abandon") => {
            std::process::Command::new(std::env::current_exe().unwrap())
                .arg("linger")
                .args(std::env::args().nth(2))
                .spawn()
                .unwrap();
        }
        // A descendant that leaves its session and ignores SIGTERM.
        Some("linger") => {
            // SAFETY: no handler is installed.
            #[expect(unsafe_code, reason = "std cannot ignore a signal")]
            unsafe {
                libc::signal(libc::SIGTERM, libc::SIG_IGN)
            };
            let _ = rustix::process::setsid();
            std::fs::write(peer::file(&std::env::args().nth(2).unwrap()), std::process::id().to_string()).unwrap();
            std::thread::sleep(std::time::Duration::from_secs(120));
        }
        other => panic!("unknown protocol {other:?}"),
    }
}
