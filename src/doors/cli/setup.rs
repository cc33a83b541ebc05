//! `doctor`, `models` and `config`.

use serde_json::json;

use super::output::{self, Output};
use super::{Exit, install};
use crate::config::Setting;
use crate::router::{Checkup, Router};
use crate::task::Role;
use crate::task::{Code, Result, text};
use crate::workspace::DiskUse;

pub async fn doctor(router: &Router, only: &[String], output: Output) -> Result<Exit> {
    let checkups = router.check_up(only).await?;
    let parents = if only.is_empty() { router.check_parents()? } else { Vec::new() };
    let paths = router.paths();
    let disk = router.disk_use();
    let value = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "config": paths.config_file,
        "state": paths.state,
        "disk": disk,
        "providers": checkups,
        "parents": parents,
    });
    output.report(&value, || {
        let absent = if paths.config_file.exists() { "" } else { " (absent, so the defaults apply)" };
        let own = output::fields([
            ("errand", env!("CARGO_PKG_VERSION").into()),
            ("config", format!("{}{absent}", paths.config_file.display())),
            ("state", paths.state.display().to_string()),
            ("disk", describe_disk(&disk)),
        ]);
        let parents = only.is_empty().then(|| install::describe_parents(&parents));
        [own].into_iter().chain(checkups.iter().map(describe)).chain(parents).collect::<Vec<_>>().join("\n\n")
    })?;
    Ok(if install::all_work(&parents) { verdict(&checkups, only) } else { Exit::Failure })
}

fn describe_disk(disk: &DiskUse) -> String {
    let size = |bytes| indicatif::HumanBytes(bytes).to_string();
    let copies = if disk.idle_copies == 1 { "copy" } else { "copies" };
    format!(
        "{} of state, {} in workspaces, and {} in {} idle {copies} of projects; `errand gc` frees what is old",
        size(disk.state_bytes),
        size(disk.workspace_bytes),
        size(disk.shared_bytes),
        disk.idle_copies
    )
}

fn describe(checkup: &Checkup) -> String {
    let untested = if checkup.untested { " (untested with errand)" } else { "" };
    let status = checkup.error.as_ref().map_or("ready".into(), |error| error.code.to_string());
    let details = output::fields([
        ("  program", checkup.program.as_ref().map(|path| path.display().to_string()).unwrap_or_default()),
        ("  version", checkup.version.as_ref().map(|version| text::label(version) + untested).unwrap_or_default()),
        ("  paid by", text::label(checkup.pays.as_deref().unwrap_or_default())),
        // Most people have only some of the agents set up, and the limits of the rest would bury the next step.
        ("  limits", if checkup.ready { checkup.enforced_by.join("\n") } else { String::new() }),
        ("  problem", checkup.error.as_ref().map(|error| error.message.clone()).unwrap_or_default()),
        ("  next", checkup.error.as_ref().map(|error| error.hint.clone()).unwrap_or_default()),
    ]);
    format!("{}: {status}\n{details}", checkup.provider)
}

/// Nobody has every agent, so a missing one is a failure only when it was asked for.
fn verdict(checkups: &[Checkup], only: &[String]) -> Exit {
    let mut errors = checkups.iter().filter_map(|checkup| checkup.error.as_ref());
    Exit::success_if(errors.all(|error| only.is_empty() && error.code == Code::NotInstalled))
}

pub async fn models(router: &Router, only: &[String], output: Output) -> Result<Exit> {
    let mut checkups = router.check_up(only).await?;
    checkups.retain(|checkup| checkup.program.is_some() || !only.is_empty());
    let listed: Vec<_> = checkups
        .iter()
        .map(|checkup| json!({"provider": checkup.provider, "models": checkup.models, "error": checkup.error}))
        .collect();
    let rows = checkups.iter().flat_map(|checkup| {
        let row = |model: &str, efforts: &str, about: &str| [&checkup.provider, model, efforts, about].map(text::label);
        let why_none =
            checkup.error.as_ref().map_or("lists no models".into(), |error| format!("{error}. {}", error.hint));
        let models = checkup.models.iter().map(|model| {
            row(
                &format!("{}{}", model.id, if model.is_default { " *" } else { "" }),
                &model.efforts.join(" "),
                &model.description,
            )
        });
        models.chain(checkup.models.is_empty().then(|| row("-", "", &why_none))).collect::<Vec<_>>()
    });
    output.report(&json!({"providers": listed}), || {
        output::table(&["PROVIDER", "MODEL (* default)", "EFFORTS", "ABOUT"], rows)
    })?;
    Ok(verdict(&checkups, only))
}

pub fn config(router: &Router, prefix: Option<&str>, output: Output) -> Result<Exit> {
    let mut settings = router.settings()?;
    settings.retain(|setting| setting.key.starts_with(prefix.unwrap_or_default()));
    let lines = settings.iter().map(|Setting { key, value, source }| format!("{key} = {value}  # {source}"));
    output.report(&json!({"file": router.paths().config_file, "settings": settings}), || {
        lines.collect::<Vec<_>>().join("\n")
    })?;
    Ok(Exit::Success)
}

pub fn roles(router: &Router, output: Output) -> Result<Exit> {
    let roles = router.roles()?;
    if roles.is_empty() && !output.json {
        output::note(format_args!("No roles. Each Markdown file in {} is one.", router.paths().roles().display()));
        return Ok(Exit::Success);
    }
    let row = |role: &Role| {
        let access = role.access.map(|access| access.to_string());
        let settings = [role.provider.clone(), role.model.clone(), access].map(Option::unwrap_or_default);
        [role.name.clone()].into_iter().chain(settings).chain([role.description.clone()])
    };
    let header = ["ROLE", "PROVIDER", "MODEL", "ACCESS", "DESCRIPTION"];
    output.report(&json!({"roles": roles}), || output::table(&header, roles.iter().map(row)))?;
    Ok(Exit::Success)
}
