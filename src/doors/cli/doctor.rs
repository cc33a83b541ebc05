//! `doctor`: a line for each agent, then what is wrong.

use serde_json::json;

use super::output::{self, Output};
use super::screen::{BAD, BOLD, DIM, GOOD, Screen};
use super::{Exit, install, shortfall};
use crate::config::DEMO;
use crate::router::{Checkup, Router};
use crate::task::{Code, Result, text};
use crate::workspace::DiskUse;

pub async fn doctor(router: &Router, only: &[String], is_verbose: bool, output: Output) -> Result<Exit> {
    let checkups = router.check_up(only).await?;
    let is_overview = only.is_empty();
    let parents = if is_overview { router.check_parents()? } else { Vec::new() };
    let has_ready_agent = checkups.iter().any(|checkup| checkup.ready && (checkup.provider != DEMO || !is_overview));
    let paths = router.paths();
    let disk = router.disk_use();
    let machine = router.machine()?;
    let sandbox = machine.backend.map_or("none".into(), |backend| backend.to_string());
    let value = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "ready": has_ready_agent,
        "config": paths.config_file,
        "state": paths.state,
        "disk": disk,
        "sandbox": sandbox,
        "shortfall": machine.shortfall,
        "providers": checkups,
        "parents": parents,
    });
    output.report(&value, || {
        let screen = Screen::stdout();
        let mut parts = vec![overview(&checkups, screen)];
        if is_overview && !has_ready_agent {
            parts.push(
                screen.advice(&screen.paint(&BAD, "No agent is ready. "), "`errand run -p demo hello` needs none."),
            );
        }
        // Most people have only some of the agents, so how to install the rest matters once they have none.
        let is_detailed = |checkup: &&Checkup| {
            is_verbose || !is_overview || (!checkup.ready && (!is_absent(checkup) || !has_ready_agent))
        };
        parts.extend(checkups.iter().filter(is_detailed).map(|checkup| details(checkup, screen)));
        parts.extend(machine.shortfall.as_ref().map(shortfall::describe));
        parts.extend(is_overview.then(|| install::describe_parents(&parents)));
        let absent = if paths.config_file.exists() { "" } else { " (absent, so the defaults apply)" };
        parts.push(output::fields([
            ("errand", env!("CARGO_PKG_VERSION").into()),
            ("config", format!("{}{absent}", paths.config_file.display())),
            ("sandbox", sandbox.clone()),
            ("state", paths.state.display().to_string()),
            ("disk", describe_disk(&disk)),
        ]));
        if is_overview && !is_verbose && has_ready_agent {
            parts.push(screen.advice("", "`errand doctor -v` has each agent's limits, and how to install the others."));
        }
        parts.join("\n\n")
    })?;
    Ok(Exit::success_if(has_ready_agent && all_work(&checkups, only) && install::all_work(&parents)))
}

/// Nobody has every agent, so a missing one is a failure only when it was asked for.
pub fn all_work(checkups: &[Checkup], only: &[String]) -> bool {
    checkups.iter().all(|checkup| checkup.ready || (only.is_empty() && is_absent(checkup)))
}

fn is_absent(checkup: &Checkup) -> bool {
    checkup.error.as_ref().is_some_and(|error| error.code == Code::NotInstalled)
}

fn overview(checkups: &[Checkup], screen: Screen) -> String {
    let row = |checkup: &Checkup| {
        let (style, sign) = match checkup.ready {
            true => (GOOD, "✓"),
            false if is_absent(checkup) => (DIM, "-"),
            false => (BAD, "✗"),
        };
        let name = format!("{} {}", screen.paint(&style, sign), checkup.provider);
        vec![name, screen.paint(&style, status(checkup).replace('_', " "))]
    };
    let line = |(start, checkup): (&String, &Checkup)| {
        let payer = checkup.pays.as_ref().filter(|_| checkup.ready);
        let facts = version(checkup).into_iter().chain(payer.map(|payer| format!("paid by {}", text::label(payer))));
        screen.advice(start, &facts.collect::<Vec<_>>().join(", ")).trim_end().to_owned()
    };
    let starts = output::aligned(&checkups.iter().map(row).collect::<Vec<_>>());
    starts.iter().zip(checkups).map(line).collect::<Vec<_>>().join("\n")
}

fn details(checkup: &Checkup, screen: Screen) -> String {
    let fields = output::fields([
        ("  program", checkup.program.as_ref().map(|path| path.display().to_string()).unwrap_or_default()),
        ("  version", version(checkup).unwrap_or_default()),
        ("  paid by", text::label(checkup.pays.as_deref().unwrap_or_default())),
        // The limits of an agent that is not ready would bury the next step.
        ("  limits", if checkup.ready { checkup.enforced_by.join("\n") } else { String::new() }),
        ("  problem", checkup.error.as_ref().map(|error| error.message.clone()).unwrap_or_default()),
        ("  next", checkup.error.as_ref().map(|error| error.hint.clone()).unwrap_or_default()),
    ]);
    let heading = screen.paint(&BOLD, format_args!("{}: {}", checkup.provider, status(checkup)));
    format!("{heading}\n{fields}")
}

fn status(checkup: &Checkup) -> String {
    checkup.error.as_ref().map_or("ready".into(), |error| error.code.to_string())
}

fn version(checkup: &Checkup) -> Option<String> {
    let untested = if checkup.untested { " (untested with errand)" } else { "" };
    checkup.version.as_ref().map(|version| text::label(version) + untested)
}

fn describe_disk(disk: &DiskUse) -> String {
    let size = |bytes| indicatif::HumanBytes(bytes).to_string();
    let copies = if disk.idle_copies == 1 { "copy" } else { "copies" };
    format!(
        "{} of state, {} in workspaces, and {} in {} idle {copies} of projects\n`errand gc` frees what is old",
        size(disk.state_bytes),
        size(disk.workspace_bytes),
        size(disk.shared_bytes),
        disk.idle_copies
    )
}
