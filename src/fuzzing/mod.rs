//! What errand's own parsers must hold to on any input. It is in no ordinary build: `cargo test` runs it on
//! the seeds and on damaged copies of them, and `tests/fuzz` hands it to a coverage-guided fuzzer.

mod adapters;
mod commands;
mod files;
mod network;
#[cfg(test)]
mod tests;
mod words;

use std::path::Path;
use std::sync::LazyLock;

use crate::config::{Config, DEMO};
use crate::host::locate::Program;
use crate::policy::spec::{Candidate, TaskPlace, TaskSpec, TaskThread, WorkspaceStart};
use crate::policy::{self, Facts, Plan};
use crate::task::{Caller, TaskOptions};

/// An ordinary `read` task, which nothing runs.
pub static PLAN: LazyLock<Plan> = LazyLock::new(|| {
    let config = Config::parse(Path::new("/config.toml"), String::new()).unwrap();
    let program = Some(Program { path: "/agent".into(), search_path: String::new() });
    let (ambient, confinement, setup) = Default::default();
    let directory = Some(Path::new("/work"));
    let facts = Facts {
        ambient: &ambient,
        program,
        shell: Default::default(),
        confinement,
        setup,
        directory,
        workspace_plan: None,
        notes: &Default::default(),
        diff: None,
    };
    let caller = Caller::model("");
    let provider = config.provider(DEMO).unwrap();
    let options = TaskOptions::default();
    let spec = TaskSpec {
        provider: None,
        candidates: vec![
            Candidate::new(provider, crate::agent::capabilities(provider), None, &options, &caller).unwrap(),
        ],
        is_route: false,
        prompt: Some(String::new()),
        options,
        spelled_directory: None,
        place: TaskPlace::Fresh(WorkspaceStart::CurrentFiles),
        thread: TaskThread::OneShot { replay: Vec::new() },
        images: Vec::new(),
    };
    policy::plan(&spec, &spec.candidates[0], &caller, &config, facts).unwrap()
});

struct FuzzTarget {
    /// Panics if an invariant breaks. Returns whether the parser took the input.
    check: fn(&[u8]) -> bool,
    /// Inputs that it takes.
    seeds: &'static [&'static str],
}

fn targets() -> impl Iterator<Item = &'static FuzzTarget> {
    [adapters::TARGETS, files::TARGETS, words::TARGETS, network::TARGETS, commands::TARGETS].into_iter().flatten()
}

/// The first byte chooses the target.
pub fn run(input: &[u8]) {
    if let Some((choice, input)) = input.split_first()
        && let Some(target) = targets().nth(usize::from(*choice))
    {
        (target.check)(input);
    }
}

pub fn write_seeds(corpus: &Path) {
    std::fs::create_dir_all(corpus).unwrap();
    for (choice, target) in (0..).zip(targets()) {
        for (number, seed) in target.seeds.iter().enumerate() {
            std::fs::write(corpus.join(format!("seed-{choice}-{number}")), [&[choice], seed.as_bytes()].concat())
                .unwrap();
        }
    }
}
