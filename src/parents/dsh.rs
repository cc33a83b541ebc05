//! What `dsh web` gets: the "Errand" preset, and the plugin that makes agents conversation backends.
//!
//! Presets do not inherit, so errand's is a copy of the installed standard one.

use std::path::{Path, PathBuf};

use include_dir::include_dir;
use serde_json::{Value, json};

use super::formats::{Fragment, patches};
use super::plan::{Content, SIGNATURE, SetupPart};
use super::plugin::Plugin;
use super::{ParentSetup, SetupContext, disk};
use crate::host::locate;
use crate::task::{Code, Error, Result};

static BACKEND: Plugin =
    Plugin { name: "errand-dsh-backend", source: include_dir!("$CARGO_MANIFEST_DIR/providers/dsh-backend") };
/// The providers in DSH's model picker, unless they are disabled.
const BACKENDS: [&str; 3] = ["codex", "claude_code", "copilot"];
const ID: &str = "errand";
const NAME: &str = "Errand";
const DESCRIPTION: &str = "The standard agent, which can also hand tasks to other coding agents.";
/// Where the standard preset is among DSH's packages: as a folder's list of rows, or, later, as a patch.
const STANDARD_FOLDER: &str = "node_modules/@deepseek-ai/dsh/config/agent-presets/standard/agent.cordis.yml";
const STANDARD_PATCH: &str = "node_modules/@deepseek-ai/dsh-web-app/presets/standard.patch.yml";
/// The list of workspaces that `dsh web` keeps, from DSH's home.
const WORKSPACES_FILE: &str = "storages/workspace.json";

/// DSH refuses to open a session whose preset is gone, and cannot give it another.
pub const UNINSTALL_WARNING: &str = "DSH sessions on the Errand preset cannot go on without it, and others need \
    another model if theirs is Codex, Claude Code or Copilot. Nothing of them is deleted: `errand install dsh` \
    brings them back.";

/// Those that the user has added to `dsh web`.
pub fn workspaces(context: &SetupContext) -> Option<Vec<PathBuf>> {
    let text = disk::read(&home(context).ok()?.join(WORKSPACES_FILE)).ok()??;
    let stored: Value = serde_json::from_str(&text).ok()?;
    let workspaces = stored["tables"]["workspaces"].as_object()?.values();
    Some(workspaces.filter_map(|workspace| workspace["path"].as_str()).map(PathBuf::from).collect())
}

pub fn home(context: &SetupContext) -> Result<PathBuf> {
    context.first_path(&["$DSH_HOME", "~/.dsh"])
}

/// Both start errand as the row for headless does.
pub fn add_to_web(setup: &mut ParentSetup, context: &SetupContext) -> Result<()> {
    let Content::Shared(headless) = &setup.wanted[0].content else { unreachable!("the manifest starts with a patch") };
    let server = headless.value()[0]["insert"][0].clone();
    let home = home(context)?;
    let backend = backend_row(&server["config"], &home, context);
    let preset = add_preset(setup, server, &home, context)?;
    setup.wanted.extend(BACKEND.files(&home));
    setup.wanted.push(as_patch(&home, preset.into_iter().chain([backend]).collect()));
    setup.unwanted.extend(BACKEND.older_files(&home, &setup.wanted));
    Ok(())
}

/// Names the preset's places in both formats, since removal must work when DSH is gone.
pub fn parts_to_remove(context: &SetupContext) -> Result<Vec<SetupPart>> {
    let home = home(context)?;
    let mut parts = vec![as_patch(&home, Vec::new())];
    parts.extend(as_folder(&home, Vec::new()));
    parts.extend(BACKEND.older_files(&home, &[]));
    Ok(parts)
}

fn backend_row(server: &Value, home: &Path, context: &SetupContext) -> Value {
    let providers: Value = BACKENDS
        .into_iter()
        .filter_map(|id| {
            let provider = context.config.provider(id).filter(|provider| provider.enabled)?;
            let name = if provider.description.is_empty() { id } else { &provider.description };
            Some(json!({"id": id, "name": name}))
        })
        .collect();
    let config = json!({"command": server["command"], "env": server["env"], "providers": providers});
    json!({"id": BACKEND.name, "name": BACKEND.entry_point(home), "config": config})
}

/// Adds the preset as a folder, or returns it as a row, whichever the installed DSH reads.
fn add_preset(setup: &mut ParentSetup, server: Value, home: &Path, context: &SetupContext) -> Result<Option<Value>> {
    let standard = find_standard(home, context)?;
    let text = disk::read(&standard)?.unwrap_or_default();
    let mut rows = patches::parse(&text).map_err(|cause| disk::unusable(&standard, cause))?;
    if standard.ends_with(STANDARD_FOLDER) {
        rows.push(server);
        setup.wanted.extend(as_folder(home, rows));
        return Ok(None);
    }
    let mut inserted = rows.iter().filter_map(|patch| patch["insert"].as_array()).flatten();
    let preset = inserted.find(|row| row["config"]["id"] == "standard" && row["config"]["plugins"].is_array());
    let mut preset = preset.cloned().ok_or_else(|| {
        Error::new(Code::UnsupportedVersion, format!("{} declares no standard preset", standard.display()))
            .hint("Reinstall DSH, or upgrade errand.")
    })?;
    let plugins: Value =
        preset["config"]["plugins"].as_array().into_iter().flatten().cloned().chain([server]).collect();
    preset["id"] = format!("preset-{ID}").into();
    preset["config"] = json!({"id": ID, "name": NAME, "description": DESCRIPTION, "plugins": plugins});
    setup.unwanted.extend(as_folder(home, Vec::new()));
    Ok(Some(preset))
}

fn as_folder(home: &Path, rows: Vec<Value>) -> [SetupPart; 2] {
    [("agent.cordis.yml", rows.into()), ("preset.yml", json!({"name": NAME, "description": DESCRIPTION}))].map(
        |(name, value)| SetupPart {
            path: home.join(".agent-presets").join(ID).join(name),
            content: Content::Whole(format!("# {SIGNATURE}, which also replaces it.\n{}", patches::render(&value))),
        },
    )
}

fn as_patch(home: &Path, rows: Vec<Value>) -> SetupPart {
    let content = Content::Shared(Fragment::Patches(json!([{"insert": rows}])));
    SetupPart { path: home.join("profiles/web/cordis.patch.yml"), content }
}

/// Looks up from the program, as Node does. Behind a launcher script, DSH's own links still lead there.
fn find_standard(home: &Path, context: &SetupContext) -> Result<PathBuf> {
    let command = context.config.provider("dsh").and_then(|provider| provider.command.first());
    let program = locate::find(command.map_or("dsh", String::as_str), &[], context.ambient, context.paths);
    let program = program.and_then(|program| program.path.canonicalize().ok());
    let linked = home.join("profiles");
    let roots = program.iter().flat_map(|program| program.ancestors()).chain([linked.as_path()]);
    let mut candidates = roots.flat_map(|root| [STANDARD_PATCH, STANDARD_FOLDER].map(|file| root.join(file)));
    candidates.find(|file| file.is_file()).ok_or_else(|| {
        Error::new(Code::NotInstalled, "cannot find DSH's standard preset, on which errand's is built")
            .hint("Install DSH with `npm install -g @deepseek-ai/dsh`, run `dsh web` once, then try again.")
    })
}
