//! A scratch home with errand, two fake providers and a git repository in it.
#![allow(dead_code, reason = "each topic uses a part")]

mod mcp;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use mcp::Mcp;
use rustix::process::{Pid, Signal};
pub use serde_json::{Value, json};

pub const ERRAND: &str = env!("CARGO_BIN_EXE_errand");
/// One fake for each protocol: `fake` speaks ACP, and `claude_code` is the real manifest on a fake program.
pub const FAKES: [&str; 2] = ["fake", "claude_code"];

pub struct World {
    root: tempfile::TempDir,
    pub home: PathBuf,
    /// A repository with one commit, and the directory in which commands run.
    pub repo: PathBuf,
}

impl World {
    pub fn new() -> Self {
        Self::at("home")
    }

    pub fn at(home: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap().join(home);
        let world = Self { repo: home.join("project"), home, root };
        std::fs::create_dir_all(world.home.join(".fake")).unwrap();
        std::fs::create_dir(world.temporary()).unwrap();
        world
            .write("~/.gitconfig", "[user]\nname = test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n");
        world.write("README.md", "A project.\n");
        world.git(&["init", "-q"]);
        world.commit();
        world.configure("");
        world
    }

    /// Writes the config: the fakes, with `toml` merged over them. Agents on this machine are never found,
    /// since every built-in provider's command is replaced or it is disabled.
    pub fn configure(&self, toml: &str) {
        use figment::providers::{Format, Serialized, Toml};
        let fake = |protocol| json!({"command": [fake_agent(), protocol], "state_dirs": ["~/.fake"], "launches_per_minute": 100_000});
        let mut providers = json!({"fake": fake("acp"), "claude_code": fake("claude")});
        providers["fake"]["protocol"] = "acp".into();
        for name in ["codex", "copilot", "dsh", "dsh_desktop", "opencode"] {
            providers[name] = json!({"enabled": false, "command": ["/nonexistent/agent"]});
        }
        let merged: Value =
            figment::Figment::from(Serialized::defaults(json!({"providers": providers, "spares": {"max": 0}})))
                .merge(Toml::string(toml))
                .extract()
                .unwrap();
        // Queued tasks read the file at any moment, and must not find it half written.
        let draft = self.write("~/.config/errand/draft.toml", toml_edit::ser::to_string_pretty(&merged).unwrap());
        std::fs::rename(&draft, draft.with_file_name("config.toml")).unwrap();
    }

    /// `~/…` is under home, and anything else under the repository.
    pub fn path(&self, name: &str) -> PathBuf {
        name.strip_prefix("~/").map_or_else(|| self.repo.join(name), |rest| self.home.join(rest))
    }

    pub fn temporary(&self) -> PathBuf {
        self.root.path().canonicalize().unwrap().join("tmp")
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn write_program(&self, name: &str, contents: &str) -> PathBuf {
        let path = self.write(name, contents);
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.home).env("TMPDIR", self.temporary()).env("TZ", "UTC");
        command.env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&self.repo).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        finish(self.program("git").args(arguments), b"").ok().stdout
    }

    pub fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "-qm", "Change"]);
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(ERRAND);
        command.args(arguments);
        command
    }

    /// Starts errand with nothing on stdin, for which `run` would wait.
    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.command(arguments).stdin(Stdio::null()).spawn().unwrap()
    }

    pub fn errand(&self, arguments: &[&str]) -> Finished {
        finish(&mut self.command(arguments), b"")
    }

    /// The JSON that a command prints under `--json`, whatever its exit status.
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.errand(&[arguments, &["--json"]].concat()).json()
    }

    /// Runs a script (see `tests/fake/script.rs`) to its end, and returns the result or refusal.
    pub fn run(&self, provider: &str, script: Value, flags: &[&str]) -> Value {
        let prompt = script.as_str().map_or_else(|| script.to_string(), String::from);
        finish(self.command(&["run", "--json", "-p", provider, "-"]).args(flags), prompt.as_bytes()).json()
    }

    /// Starts a script in the background, and returns the task's id.
    pub fn start(&self, provider: &str, script: Value, flags: &[&str]) -> String {
        let result = self.run(provider, script, &[flags, &["--background"]].concat());
        result["task_id"].as_str().unwrap_or_else(|| panic!("refused: {result}")).to_owned()
    }

    pub fn state(&self, id: &str) -> String {
        self.json(&["show", id])["state"].as_str().unwrap().to_owned()
    }

    /// The task, once it has ended or waits for a person.
    pub fn end_or_request(&self, id: &str) -> Value {
        wait_until("the end or a request", || !["queued", "running"].contains(&self.state(id).as_str()));
        self.json(&["show", id])
    }

    pub fn mcp(&self, flags: &[&str]) -> Mcp {
        Mcp::connect(self.command(&["mcp"]).args(flags), "test")
    }

    /// Lets a script past `{"await": name}`.
    pub fn release(&self, name: &str) {
        self.write(&format!("~/.fake/{name}"), "");
    }

    pub fn has_touched(&self, name: &str) -> bool {
        self.path(&format!("~/.fake/{name}")).exists()
    }

    /// Waits for a script's `{"touch": name}`.
    pub fn wait_for(&self, name: &str) {
        wait_until(name, || self.has_touched(name));
    }

    /// For each fake that was started: its launch, then every message that it received.
    pub fn records(&self) -> Vec<Vec<Value>> {
        let files = std::fs::read_dir(self.path("~/.fake")).unwrap().map(|entry| entry.unwrap().path());
        let read = |path: PathBuf| {
            std::fs::read_to_string(path).unwrap().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
        };
        files.filter(|path| path.extension().is_some_and(|ending| ending == "jsonl")).map(read).collect()
    }

    /// The record of the only fake that was started.
    pub fn record(&self) -> Vec<Value> {
        let [record] = self.records().try_into().expect("exactly one agent was started");
        record
    }

    /// Every prompt that reached a fake.
    pub fn prompts(&self) -> Vec<String> {
        let prompt = |message: &Value| {
            message["params"]["prompt"][0]["text"].as_str().or(message["message"]["content"].as_str()).map(String::from)
        };
        self.records().iter().flatten().filter_map(prompt).collect()
    }

    /// Runs a command that starts one fake, and returns the first prompt of that one.
    #[track_caller]
    pub fn prompt_of(&self, arguments: &[&str]) -> String {
        self.wait_until_nothing_runs();
        let files = std::fs::read_dir(self.path("~/.fake")).unwrap().map(|entry| entry.unwrap().path());
        files
            .filter(|path| path.extension() == Some("jsonl".as_ref()))
            .for_each(|path| std::fs::remove_file(path).unwrap());
        let ran = self.errand(arguments);
        self.prompts().into_iter().next().unwrap_or_else(|| panic!("no agent got a prompt: {ran:?}"))
    }

    /// The live processes whose HOME is in this world.
    pub fn processes(&self) -> Vec<Process> {
        use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, UpdateKind::Always};
        let mut system = sysinfo::System::new().unwrap();
        let details = ProcessRefreshKind::nothing().without_tasks().with_environ(Always).with_cmd(Always).with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        let home = format!("HOME={}/", self.root.path().canonicalize().unwrap().display());
        let is_home = |variable: &std::ffi::OsString| variable.as_encoded_bytes().starts_with(home.as_bytes());
        let ours = system
            .processes()
            .values()
            .filter(|process| process.environ().iter().any(is_home) && process.status() != ProcessStatus::Zombie);
        ours.map(|process| Process {
            pid: process.pid().as_u32(),
            parent: process.parent().map_or(0, |parent| parent.as_u32()),
            command: process.cmd().join(" ".as_ref()).to_string_lossy().into_owned(),
            memory: process.memory(),
        })
        .collect()
    }

    /// The guard and the supervisor of a running task.
    pub fn supervisors(&self, id: &str) -> (u32, u32) {
        wait_until("the agent's pid", || self.json(&["show", id])["pid"].is_number());
        let (processes, agent) = (self.processes(), self.json(&["show", id])["pid"].as_u64().unwrap() as u32);
        let parent = |pid| processes.iter().find(|process| process.pid == pid).unwrap().parent;
        (parent(parent(agent)), parent(agent))
    }

    pub fn wait_until_nothing_runs(&self) {
        wait_until("every process to end", || self.processes().is_empty());
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.processes().iter().for_each(|process| signal(process.pid, Signal::KILL));
    }
}

#[derive(Debug)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub command: String,
    pub memory: u64,
}

#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{self:?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

pub fn finish(command: &mut Command, stdin: &[u8]) -> Finished {
    let mut child = command.spawn().unwrap();
    // A refusal may come before all of it is read.
    let _ = child.stdin.take().unwrap().write_all(stdin);
    Finished::of(child)
}

pub fn fake_agent() -> PathBuf {
    let path = Path::new(ERRAND).with_file_name("examples/fake_agent");
    assert!(path.exists(), "plain `cargo test` builds the fake agent; else run `cargo build --examples` first");
    path
}

/// A TOML line that gives the fake these options, such as `("hello", json)`.
pub fn fake_options(options: &[(&str, Value)]) -> String {
    format!("args = {}", json!(options.iter().map(|(name, value)| format!("--{name}={value}")).collect::<Vec<_>>()))
}

/// A pseudo-terminal: the person's end, and the program's.
#[allow(unsafe_code, reason = "std has no pseudo-terminals")]
pub fn open_terminal() -> (std::fs::File, std::fs::File) {
    use std::os::fd::FromRawFd;
    use std::ptr::null_mut;
    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: openpty writes two new descriptors, which nothing else owns.
    let ends = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut terminal, null_mut(), null_mut(), null_mut()), 0);
        [screen, terminal].map(|end| std::fs::File::from_raw_fd(end))
    };
    // The copies are closed on exec.
    ends.map(|end| end.try_clone().unwrap()).into()
}

pub fn signal(pid: u32, signal: Signal) {
    let _ = rustix::process::kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal);
}

#[track_caller]
pub fn wait_until(what: &str, holds: impl FnMut() -> bool) {
    wait_at_most(Duration::from_secs(60), what, holds);
}

#[track_caller]
pub fn wait_at_most(patience: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let give_up = Instant::now() + patience;
    while !holds() {
        assert!(Instant::now() < give_up, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Asserts that a result or refusal has this error code and a hint, and returns message and hint.
#[track_caller]
pub fn assert_error(result: &Value, code: &str) -> String {
    let error = &result["error"];
    assert_eq!(error["code"], code, "{result}");
    assert!(error["hint"].as_str().is_some_and(|hint| !hint.is_empty()), "{result}");
    format!("{} {}", error["message"].as_str().unwrap(), error["hint"].as_str().unwrap())
}

#[track_caller]
pub fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}
