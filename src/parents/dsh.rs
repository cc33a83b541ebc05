//! DSH's "Errand" preset. Presets do not inherit, so it is a copy of the installed standard one.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::formats::{Fragment, patches};
use super::plan::{Content, Part, SIGNATURE};
use super::{Machine, Setup, disk};
use crate::host::locate;
use crate::task::{Code, Error, Result};

const ID: &str = "errand";
const NAME: &str = "Errand";
const DESCRIPTION: &str = "The standard agent, which can also hand tasks to other coding agents.";
/// Where the standard preset is among DSH's packages: as a folder's list of rows, or, later, as a patch.
const STANDARD_FOLDER: &str = "node_modules/@deepseek-ai/dsh/config/agent-presets/standard/agent.cordis.yml";
const STANDARD_PATCH: &str = "node_modules/@deepseek-ai/dsh-web-app/presets/standard.patch.yml";

pub fn home(machine: &Machine) -> Result<PathBuf> {
    machine.first_path(&["$DSH_HOME", "~/.dsh"])
}

/// Adds the preset in the format that the installed DSH reads, with the row that headless gets.
pub fn add_preset(setup: &mut Setup, machine: &Machine) -> Result<()> {
    let Content::Shared(headless) = &setup.wanted[0].content else { unreachable!("the manifest starts with a patch") };
    let server = headless.value()[0]["insert"][0].clone();
    let home = home(machine)?;
    let standard = find_standard(&home, machine)?;
    let text = disk::read(&standard)?.unwrap_or_default();
    let mut rows = patches::parse(&text).map_err(|cause| disk::unusable(&standard, cause))?;
    if standard.ends_with(STANDARD_FOLDER) {
        rows.push(server);
        setup.wanted.extend(as_folder(&home, rows));
        setup.unwanted.push(as_patch(&home, Value::Null));
        return Ok(());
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
    setup.wanted.push(as_patch(&home, preset));
    setup.unwanted.extend(as_folder(&home, Vec::new()));
    Ok(())
}

/// The preset's places in both formats, for removal, which must work when DSH is gone.
pub fn any_preset(machine: &Machine) -> Result<Vec<Part>> {
    let home = home(machine)?;
    Ok(as_folder(&home, Vec::new()).into_iter().chain([as_patch(&home, Value::Null)]).collect())
}

fn as_folder(home: &Path, rows: Vec<Value>) -> [Part; 2] {
    [("agent.cordis.yml", rows.into()), ("preset.yml", json!({"name": NAME, "description": DESCRIPTION}))].map(
        |(name, value)| Part {
            path: home.join(".agent-presets").join(ID).join(name),
            content: Content::Whole(format!("# {SIGNATURE}, which also replaces it.\n{}", patches::render(&value))),
        },
    )
}

fn as_patch(home: &Path, preset: Value) -> Part {
    let content = Content::Shared(Fragment::Patches(json!([{"insert": [preset]}])));
    Part { path: home.join("profiles/web/cordis.patch.yml"), content }
}

/// Looks up from the program, as Node does. Behind a launcher script, DSH's own links still lead there.
fn find_standard(home: &Path, machine: &Machine) -> Result<PathBuf> {
    let command = machine.config.provider("dsh").and_then(|provider| provider.command.first());
    let program = locate::find(command.map_or("dsh", String::as_str), machine.ambient, machine.paths);
    let program = program.and_then(|program| program.path.canonicalize().ok());
    let linked = home.join("profiles");
    let roots = program.iter().flat_map(|program| program.ancestors()).chain([linked.as_path()]);
    let mut candidates = roots.flat_map(|root| [STANDARD_PATCH, STANDARD_FOLDER].map(|file| root.join(file)));
    candidates.find(|file| file.is_file()).ok_or_else(|| {
        Error::new(Code::NotInstalled, "cannot find DSH's standard preset, on which errand's is built")
            .hint("Install DSH with `npm install -g @deepseek-ai/dsh`, run `dsh web` once, then try again.")
    })
}
