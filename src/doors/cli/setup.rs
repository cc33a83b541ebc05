//! `models`, `roles` and `config`.

use serde_json::json;

use super::output::{self, Output};
use super::{Exit, doctor};
use crate::config::Setting;
use crate::router::Router;
use crate::task::{Result, Role, text};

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
    Ok(Exit::success_if(doctor::all_work(&checkups, only)))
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
    router.unusable_roles()?.iter().for_each(|problem| output::note(&problem.message));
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
