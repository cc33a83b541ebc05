//! Seatbelt itself runs only on macOS. These hold the commands that would start it against a model of its rules.

mod model;

use std::net::{Ipv4Addr, SocketAddrV4, TcpListener, UdpSocket};

use super::*;
use crate::sandbox::{Backend, CommandRoom, Listeners, View};
use model::{ModelProfile, ModelRequest, parse};

const COMPARISON: &str = include_str!("comparison.txt");
const PROJECT: &str = "/Users/me/a \"b\"";

struct MadeUpTask {
    root: tempfile::TempDir,
    plan: SandboxPlan,
    rooms: SeatbeltSandbox,
}

impl MadeUpTask {
    /// One that writes in place, in a project which holds its agent's program.
    fn new(proxy_port: Option<u16>, forwarded: &[u16]) -> Self {
        let loopback = |port| SocketAddrV4::new(Ipv4Addr::LOCALHOST, port);
        let room = CommandRoom {
            view: View::default(),
            environment: Environment::new(),
            directory: PROJECT.into(),
            listeners: Listeners { dns: loopback(53), http: proxy_port.map(loopback), forwarded: forwarded.to_vec() },
            shares_network: false,
            has_path_gate: false,
        };
        let plan = SandboxPlan {
            withheld: Vec::new(),
            has_hooks: false,
            backend: Backend::Seatbelt,
            home: "/Users/me".into(),
            project: View([(PROJECT.into(), Exposure::Writable)].into()),
            agent: View([(Path::new(PROJECT).join("node_modules"), Exposure::ReadOnly)].into()),
            agent_path: String::new(),
            commands: Some(room),
            spellings: Vec::new(),
        };
        let root = tempfile::tempdir().unwrap();
        let folders = UserFolders::new(root.path().into(), Path::new("/private/tmp/errand-1/"));
        let rooms = SeatbeltSandbox::start_in(folders, &plan, &root.path().join("agent-bin")).unwrap();
        Self { root, plan, rooms }
    }

    fn start(&self, reach: Reach) -> Command {
        let system = ["/System", "/Library"].map(|path| (path.into(), Permit::Read));
        let in_project = [
            ("", Permit::Write),
            (".git", Permit::Read),
            ("app/config/.env", Permit::Hidden),
            ("secrets", Permit::Hidden),
            ("secrets/sample", Permit::Read),
        ];
        let in_project =
            in_project.map(|(name, permit)| (Path::new(PROJECT).join(name).components().collect(), permit));
        let private = [("/Library/Keychains".into(), Permit::Hidden)];
        let rules = Rules { paths: system.into_iter().chain(in_project).chain(private).collect(), reach };
        self.rooms.wrap(&self.plan, &rules, &["-x".into()], &Environment::new(), Path::new(PROJECT)).unwrap()
    }

    fn commands(&self) -> ModelProfile {
        ModelProfile::of(&self.start(Reach::Nothing))
    }

    fn agent(&self) -> ModelProfile {
        ModelProfile::of(&self.start(Reach::NetworkAndKeyring))
    }
}

struct ComparedRow {
    request: &'static str,
    vendors: [&'static str; 2],
    commands: &'static str,
    agent: &'static str,
    reason: &'static str,
}

fn comparison() -> Vec<ComparedRow> {
    let row = |line: &'static str| {
        let cells: Vec<&str> = line.split('|').map(str::trim).collect();
        let [request, codex, runtime, commands, agent, reason] = cells[..] else { panic!("{line}") };
        assert!(cells[1..5].iter().all(|cell| ["yes", "no", "network", "option"].contains(cell)), "{line}");
        ComparedRow { request, vendors: [codex, runtime], commands, agent, reason }
    };
    COMPARISON.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(row).collect()
}

#[track_caller]
fn assert_in_project(profile: &ModelProfile, cases: &[(&str, &str, bool)]) {
    for (request, name, is_allowed) in cases {
        let path = format!("{PROJECT}/{name}");
        let request = format!("{request} 'path={}'", path.trim_end_matches('/'));
        assert_eq!(profile.allows(&request), *is_allowed, "{request}");
    }
}

#[test]
fn each_room_allows_what_the_comparison_says() {
    // The comparison's free port may be in use on this machine.
    let [offline, online] = [None, Some(3128)].map(|proxy| MadeUpTask::new(proxy, &[50000]));
    let [commands, online_commands, agent] = [offline.commands(), online.commands(), offline.agent()];
    for row in comparison() {
        let found = [&commands, &online_commands, &agent].map(|profile| profile.allows(row.request));
        assert_eq!(found, [row.commands == "yes", row.commands != "no", row.agent == "yes"], "{}", row.request);
    }
}

#[test]
fn each_difference_from_the_vendors_has_a_reason() {
    for row in comparison() {
        let vendors_allow = row.vendors != ["no", "no"];
        let is_narrower =
            (vendors_allow && row.commands == "no") || (row.vendors.contains(&"yes") && row.commands != "yes");
        let is_wider = !vendors_allow && (row.commands != "no" || row.agent != "no");
        assert!(!(is_narrower || is_wider) || !row.reason.is_empty(), "{}", row.request);
    }
}

#[test]
fn each_fixed_rule_has_a_row_in_the_comparison() {
    let files = [
        include_str!("../both.sb"),
        include_str!("../commands.sb"),
        include_str!("../certificates.sb"),
        include_str!("../agent.sb"),
    ];
    let profile = ModelProfile::new(&files.concat(), BTreeMap::new());
    let requests: Vec<ModelRequest> = comparison().iter().map(|row| ModelRequest::new(row.request)).collect();
    let has_row = |rule: &&model::ModelRule| requests.iter().any(|request| profile.applies(rule, request));
    let missing: Vec<_> = profile.rules.iter().filter(|rule| !has_row(rule)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn a_profile_is_well_formed_and_holds_no_path_of_the_task() {
    let task = MadeUpTask::new(Some(3128), &[]);
    for reach in [Reach::Nothing, Reach::NetworkAndKeyring] {
        let command = task.start(reach);
        let text = ModelProfile::of(&command).text;
        assert!(!text.contains("/Users/me") && text.is_ascii());
        assert!(command.get_args().collect::<Vec<_>>().ends_with(&["--".as_ref(), "-x".as_ref()]));
        for damaged in [format!("{text})"), format!("{text}("), text.replacen("\"/\"", "\"/", 1)] {
            assert!(parse(&damaged).is_err());
        }
    }
}

#[test]
fn the_deepest_path_wins_and_no_folder_above_a_limit_can_be_renamed() {
    let task = MadeUpTask::new(None, &[]);
    let rename_folder = "file-write-unlink vnode-type=DIRECTORY";
    for profile in [task.commands(), task.agent()] {
        assert_in_project(
            &profile,
            &[
                ("file-write-data", "app/config/main.rs", true),
                ("file-read-data", ".git/config", true),
                ("file-write-data", ".git/config", false),
                ("file-read-data", "app/config/.env", false),
                ("file-write-unlink", "app/config/.env", false),
                ("file-read-data", "secrets/key", false),
                ("file-read-data", "secrets/sample", true),
                ("file-write-data", "secrets/sample", false),
                (rename_folder, "app/other", true),
                (rename_folder, "app/config", false),
                (rename_folder, "app", false),
                (rename_folder, ".git", false),
                (rename_folder, "", false),
                ("network-bind", "server.sock", true),
                ("network-outbound", "server.sock", true),
            ],
        );
        assert!(profile.allows("file-read-data path=/Users/me vnode-type=DIRECTORY"));
        assert!(!profile.allows("file-read-data path=/System/Volumes/Data/Users/me/notes"));
    }
}

#[test]
fn only_the_agent_has_the_keychain_and_only_commands_start_the_projects_programs() {
    let task = MadeUpTask::new(Some(3128), &[]);
    let [commands, agent] = [task.commands(), task.agent()];
    for request in [
        "file-read-data path=/Users/me/Library/Keychains/login.keychain-db",
        "file-write-data path=/Users/me/Library/Keychains/login.keychain-db",
        "file-read-data path=/Library/Keychains/System.keychain",
        &format!("file-write-data path={}/C/mds/mds.lock", task.root.path().display()),
    ] {
        assert!(agent.allows(request) && !commands.allows(request), "{request}");
    }
    assert_in_project(&commands, &[("process-exec", "run", true)]);
    assert_in_project(
        &agent,
        &[
            ("process-exec", "run", false),
            ("file-map-executable", "a.node", false),
            ("process-exec", "node_modules/a", true),
        ],
    );
    let mut agents_git = process::command(task.root.path().join("agent-bin/git"), &Environment::new(), Path::new("/"));
    assert_eq!(agents_git.output().unwrap().status.code(), Some(127));
}

#[test]
fn each_room_has_a_temporary_folder_and_a_cache_of_its_own() {
    let task = MadeUpTask::new(None, &[]);
    for (reach, other) in [(Reach::Nothing, task.agent()), (Reach::NetworkAndKeyring, task.commands())] {
        let command = task.start(reach);
        let own = ModelProfile::of(&command);
        let variable = |name: &str| command.get_envs().find(|(own, _)| *own == name).unwrap().1.unwrap();
        let may_write =
            |profile: &ModelProfile, path: &Path| profile.allows(&format!("file-write-data path={}", path.display()));
        assert!(may_write(&own, Path::new(variable("xcrun_db"))));
        for shared in ["T", "C"].map(|name| task.root.path().join(name)) {
            let folder = shared.join(variable("DIRHELPER_USER_DIR_SUFFIX"));
            assert!(folder.is_dir() && task.rooms.folders.all().any(|removed| removed == folder));
            assert!(may_write(&own, &folder.join("file")) && !may_write(&other, &folder.join("file")));
            assert!(!may_write(&own, &shared.join("xcrun_db")));
        }
    }
}

#[test]
fn servers_that_were_there_before_the_first_command_are_closed_unless_granted() {
    let [proxy, granted, other] = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = |listener: &TcpListener| listener.local_addr().unwrap().port();
    let task = MadeUpTask::new(Some(port(&proxy)), &[port(&granted)]);
    task.commands();
    let tasks_own = TcpListener::bind("127.0.0.1:0").unwrap();

    let later_command = task.commands();

    let is_open = |listener| later_command.allows(&format!("network-outbound remote=tcp:localhost:{}", port(listener)));
    assert_eq!([&proxy, &granted, &tasks_own, &other].map(is_open), [true, true, true, false]);
    assert!(
        !later_command
            .allows(&format!("network-outbound remote=udp:localhost:{}", datagrams.local_addr().unwrap().port()))
    );
    assert!(!later_command.allows(&format!("network-outbound remote=tcp:example.org:{}", port(&granted))));
}
