//! What a person meets at the command line.

mod hints;
mod names;
mod on_end;
mod screen;
mod waiting;

use std::io::Read;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use crate::support::*;

/// A command whose three streams are one pseudo-terminal.
struct OnTerminal {
    child: Child,
    shown: Arc<Mutex<Vec<u8>>>,
    reader: std::thread::JoinHandle<()>,
}

impl OnTerminal {
    fn start(mut command: Command, columns: u16) -> Self {
        let (mut screen, terminal) = open_terminal();
        let size = rustix::termios::Winsize { ws_row: 40, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        rustix::termios::tcsetwinsize(&terminal, size).unwrap();
        let end = || terminal.try_clone().unwrap();
        let child = command.env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let shown = Arc::<Mutex<Vec<u8>>>::default();
        let written = shown.clone();
        let reader = std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut bytes) {
                written.lock().unwrap().extend(&bytes[..count]);
            }
        });
        Self { child, shown, reader }
    }

    fn so_far(&self) -> String {
        String::from_utf8_lossy(&self.shown.lock().unwrap()).replace("\r\n", "\n")
    }

    /// All that it wrote, escapes included.
    fn end(mut self) -> String {
        self.child.wait().unwrap();
        wait_until("the terminal to close", || self.reader.is_finished());
        self.so_far()
    }
}

fn on_terminal(world: &World, arguments: &[&str]) -> String {
    OnTerminal::start(world.command(arguments), 100).end()
}

fn without_styles(shown: &str) -> String {
    console::strip_ansi_codes(shown).into_owned()
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

#[test]
fn doctor_opens_with_a_line_for_each_agent_and_fails_when_none_is_ready() {
    let world = World::new();
    world.configure("[providers.copilot]\nenabled = true");
    let report = world.errand(&["doctor"]).ok().stdout;
    let opening: Vec<Vec<&str>> = report.lines().take_while(|line| !line.is_empty()).map(words).collect();
    let opening: Vec<String> = opening.iter().map(|line| line[..3].join(" ")).collect();
    assert_eq!(
        opening,
        ["✓ claude_code ready", "- copilot not", "- gemini_copilot not", "✓ demo ready", "✓ fake ready"]
    );
    let on_screen = without_styles(&on_terminal(&world, &["doctor"]));
    assert_eq!(on_screen.lines().take(4).collect::<Vec<_>>(), report.lines().take(4).collect::<Vec<_>>());
    assert!(!report.contains("  program") && !report.contains("  problem"), "{report}");
    for arguments in [&["doctor", "--verbose"][..], &["doctor", "-p", "fake"]] {
        assert_holds(&world.errand(arguments).ok().stdout, "  limits");
    }
    assert_eq!(world.json(&["doctor"])["ready"], true);

    world.configure(
        "providers.copilot.enabled = true\nproviders.fake.enabled = false\nproviders.claude_code.enabled = false",
    );
    let report = world.errand(&["doctor"]);
    assert_eq!((report.code, &world.json(&["doctor"])["ready"]), (1, &json!(false)));
    for part in ["No agent is ready", "copilot: not_installed", "npm install"] {
        assert_holds(&report.stdout, part);
    }
    world.errand(&["doctor", "-p", "demo"]).ok();
}

#[test]
fn help_has_groups_examples_and_the_defaults_in_force() {
    let world = World::new();
    let overview = world.errand(&["--help"]).ok().stdout;
    for part in ["Start a task:\n  run ", "Take a task's changes:\n  diff ", "Examples:\n  errand doctor", "`last`"] {
        assert_holds(&overview, part);
    }
    assert!(!overview.contains('\u{1b}') && !overview.contains("demo-agent"), "{overview}");
    assert_eq!(world.errand(&[]).stderr, overview);

    world.configure("default_provider = 'fake'\n[providers.fake]\nmodel = 'small'\ntask_cap = { usd = 2.5 }");
    let help = || words(&world.errand(&["run", "--help"]).ok().stdout).join(" ");
    for part in ["[default: fake]", "[default for fake: small]", "[default for fake: usd=2.5]", "--continue last"] {
        assert_holds(&help(), part);
    }
    assert_holds(&world.errand(&["run", "fix", "the", "bug"]).stderr, "put the whole text in quotes");
    world.write("~/.config/errand/config.toml", "broken");
    assert_holds(&help(), "[default: read]");
}

#[test]
fn list_shows_cost_check_changes_and_local_times() {
    let world = crate::workspaces::world_with("");
    crate::workspaces::edit(&world, "seq 3 > new", &["--id=edit", "--check=true", "--description=Add three lines"]);
    world.run("fake", json!([{"spend": {"credits": 2.5}}, {"say": "done"}]), &["--id=paid", "--description=Spend"]);
    let created = |id| world.json(&["show", id])["created_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let in_zone = created("edit") + jiff::SignedDuration::from_hours(9);
    let list = || {
        let mut list = world.command(&["list"]);
        list.env("TZ", "JST-9");
        list
    };

    let piped = finish(&mut list(), b"").ok().stdout;
    let [header, paid, edit] = piped.lines().map(|line| words(line).join(" ")).collect::<Vec<_>>().try_into().unwrap();
    assert_eq!(header, "ID STATE PROVIDER CREATED TOOK COST CHECK CHANGES TASK");
    assert!(paid.ends_with(" 2.5 credits Spend") && edit.ends_with(" - passed +3 -0 Add three lines"), "{piped}");
    assert_holds(&edit, &in_zone.strftime("%F %R JST").to_string());

    for columns in [70, 80, 120] {
        let shown = without_styles(&OnTerminal::start(list(), columns).end());
        assert!(shown.lines().all(|line| line.chars().count() <= columns.into()), "{shown}");
        assert_holds(&shown, "Add three lines");
        assert_holds(&shown, &in_zone.strftime(" %R ").to_string());
    }
    let tasks = world.json(&["list"])["tasks"].take();
    assert_eq!(tasks[0]["usage"]["credits"], 2.5);
    assert_eq!(tasks[1]["changes"], json!({"files_changed": 1, "added": 3, "removed": 0}));
    world.errand(&["apply", "edit"]).ok();
    assert_holds(&world.errand(&["list"]).stdout, "applied");
}
