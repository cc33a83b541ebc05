//! The files that make a headless DSH errand's, and that carry the user's settings into its empty home.

use std::path::Path;

use serde_json::{Value, json};
use yaml_serde::Value as Yaml;

use crate::agent::settings::{Situation, broken, read_text};
use crate::policy::{SCRATCH, VendorSetup};
use crate::task::Result;

const OVERLAY: &str = "headless.yml";
const SAVED: &str = "saved.json";

const PLUGIN: &[(&str, &str)] = &[
    (OVERLAY, include_str!("../../../providers/dsh-host/headless.yml")),
    ("headless.mjs", include_str!("../../../providers/dsh-host/headless.mjs")),
    ("dsh.mjs", include_str!("../../../providers/dsh-host/dsh.mjs")),
    ("errors.mjs", include_str!("../../../providers/dsh-host/errors.mjs")),
    ("event-log.mjs", include_str!("../../../providers/dsh-host/event-log.mjs")),
    ("paths.mjs", include_str!("../../../providers/dsh-host/paths.mjs")),
    ("schema.mjs", include_str!("../../../providers/dsh-host/schema.mjs")),
    ("tool-policy.mjs", include_str!("../../../providers/dsh-host/tool-policy.mjs")),
    ("turn.mjs", include_str!("../../../providers/dsh-host/turn.mjs")),
];

/// The rows whose `config` chooses the model, the gateway and the key.
const MODEL_ROWS: &[&str] =
    &["agent-default-model", "llm-deepseek", "llm-pi-ai", "settings", "credentials", "web-search-deepseek"];
/// A user who turns one of these off has denied its tools.
const TOOL_ROWS: &[&str] = &["tool-bash", "tool-fs", "tool-fs-search", "tool-web"];
/// Loaded only for a task that may search, for which the manifest sets the variable.
const WEB_ROWS: &[&str] = &["web", "web-search-deepseek", "tool-web"];
const IS_WEB_OFF: &str = "!process.env.ERRAND_WEB_SEARCH";

pub fn setup(situation: &Situation) -> Result<VendorSetup> {
    let home = situation.home("DSH_HOME", "~/.dsh");
    // DSH reads these two itself, so errand never sees the key. Later releases turn the second off.
    let mut rows = vec![
        json!({"id": "settings", "config": {"dshHome": home, "watch": false}}),
        json!({"id": "credentials", "disabled": false, "config": {"dshHome": home, "watch": false}}),
    ];
    rows.extend(WEB_ROWS.iter().map(|id| json!({"id": id, "disabled": {"__jsExpr": IS_WEB_OFF}})));
    for layer in ["profiles/headless/cordis.patch.yml", "cordis.patch.yml"] {
        rows.extend(read_patch(&home.join(layer))?.iter().filter_map(|row| carried_over(row, &home)));
    }
    let mut setup = VendorSetup::default();
    setup.files.extend(PLUGIN.iter().map(|(name, source)| ((*name).into(), (*source).into())));
    setup.files.insert(SAVED.into(), Value::from(rows).to_string());
    setup.args.extend([SAVED, OVERLAY].map(|name| format!("--patch={SCRATCH}/{name}")));
    Ok(setup)
}

fn carried_over(row: &Value, home: &Path) -> Option<Value> {
    let id = row["id"].as_str()?;
    if TOOL_ROWS.contains(&id) {
        // Turned on, `tool-web` would wait for rows that most tasks leave out.
        let disabled = row.get("disabled").filter(|disabled| id != "tool-web" || **disabled == true)?;
        return Some(json!({"id": id, "disabled": disabled}));
    }
    if !MODEL_ROWS.contains(&id) {
        return None;
    }
    let mut config = row["config"].as_object()?.clone();
    if matches!(id, "settings" | "credentials") {
        config.entry("dshHome").or_insert(json!(home));
    }
    Some(json!({"id": id, "config": config}))
}

fn read_patch(file: &Path) -> Result<Vec<Value>> {
    let Some(source) = read_text(file)? else { return Ok(Vec::new()) };
    // The parser drops a tag that starts with `!!`, and keeps a local one.
    let rows: Option<Vec<Yaml>> =
        yaml_serde::from_str(&source.replace("!!js", "!js")).map_err(|cause| broken(file, cause))?;
    Ok(rows.iter().flatten().map(to_json).collect())
}

/// Writes an expression the way DSH holds it in memory, which is also how a JSON patch gives one.
fn to_json(value: &Yaml) -> Value {
    match value {
        Yaml::Tagged(expression) => json!({"__jsExpr": to_json(&expression.value)}),
        Yaml::Sequence(items) => items.iter().map(to_json).collect(),
        Yaml::Mapping(fields) => {
            fields.iter().filter_map(|(key, value)| Some((key.as_str()?.to_owned(), to_json(value)))).collect()
        }
        scalar => json!(scalar),
    }
}
