//! `run --dry-run`.

use serde_json::json;

use super::output::{self, Output};
use super::{Exit, caller, shortfall};
use crate::policy::DryRun;
use crate::router::Router;
use crate::task::{Request, Result};

pub async fn show(router: &Router, request: Request, output: Output) -> Result<Exit> {
    let mut values = Vec::new();
    let mut texts = Vec::new();
    let mut shortfall = None;
    for (plans, passed_over) in router.dry_run_all(request, &caller()).await? {
        let mut value = json!(plans[0]);
        if plans.len() > 1 || !passed_over.is_empty() {
            value["fallbacks"] = json!(plans[1..]);
            value["attempts"] = json!(passed_over);
        }
        values.push(value);
        texts.extend(passed_over.iter().map(|attempt| format!("passed over: {}", attempt.error)));
        texts.extend(plans.iter().map(describe));
        shortfall = shortfall.or(plans.into_iter().find_map(|plan| plan.shortfall));
    }
    texts.extend(shortfall.as_ref().map(shortfall::describe));
    output.report(&output::one_or_all(&values), || texts.join("\n\n"))?;
    Ok(Exit::Success)
}

fn describe(plan: &DryRun) -> String {
    let path = |path: &std::path::PathBuf| path.display().to_string();
    let command = plan.command.iter().map(|word| shlex::try_quote(word).map_or(word.clone(), Into::into));
    output::fields([
        ("provider", plan.provider.clone()),
        ("model", plan.model.clone().unwrap_or("the agent's default".into())),
        ("command", command.collect::<Vec<_>>().join(" ")),
        ("starts in", plan.starts_in.as_ref().map_or("an empty directory".into(), path)),
        ("directory", plan.cwd.as_ref().map_or("none".into(), path)),
        (
            "workspace",
            plan.workspace
                .as_ref()
                .zip(plan.workspace_holds.as_ref())
                .map(|(root, holds)| format!("{}: {holds}", path(root)))
                .unwrap_or_default(),
        ),
        ("check", plan.check.clone().unwrap_or_default()),
        ("role", plan.attached.role.clone().unwrap_or_default()),
        ("diff", plan.attached.diff.clone().unwrap_or_default()),
        ("only named", plan.attached.not_attached.join("\n")),
        ("access", plan.access.to_string()),
        ("enforced by", plan.enforced_by.join("\n")),
        ("cap", plan.cap_enforced_by.join("\n")),
        ("deadline", format!("{}, or {} without activity", plan.timeout, plan.stall_timeout)),
        ("at once", format!("{} tasks", plan.max_concurrent)),
        ("prompt", format!("{} bytes, on stdin", plan.prompt_bytes)),
        ("instructions", plan.instructions.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")),
        ("env kept", plan.env_kept.join(" ")),
        ("env of commands", plan.env_of_commands.join(" ")),
        ("env dropped", plan.env_dropped.join(" ")),
    ])
}
