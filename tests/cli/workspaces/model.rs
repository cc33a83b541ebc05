//! Over random days of work: `apply` does what the diff showed, and nothing that is in one place only is lost.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const NAMES: [&str; 4] = ["a", "b", "folder/c", "folder/d"];

#[derive(Clone, Debug)]
enum Edit {
    ReplaceLine(&'static str, u8),
    Append(&'static str),
    Remove(&'static str),
    Move(&'static str, &'static str),
}

#[derive(Clone, Debug)]
enum Action {
    Start(Vec<Edit>),
    FollowUp(Vec<Edit>),
    ByHand(Edit),
    /// Of the task that is this far from the newest, and only this of its files.
    Apply(usize, Option<usize>),
    Undo,
    /// The user puts their files back as they were before the last apply.
    BackOut,
    Gc,
}

fn any_edit() -> impl Strategy<Value = Edit> {
    let name = || prop::sample::select(&NAMES[..]);
    let place = prop::sample::select(&["a", "folder/e", "ignored/f"][..]);
    prop_oneof![
        4 => (name(), 1..13_u8).prop_map(|(name, line)| Edit::ReplaceLine(name, line)),
        2 => name().prop_map(Edit::Append),
        1 => name().prop_map(Edit::Remove),
        1 => (name(), place).prop_map(|(from, to)| Edit::Move(from, to)),
    ]
}

fn any_action() -> impl Strategy<Value = Action> {
    let edits = || prop::collection::vec(any_edit(), 1..4);
    prop_oneof![
        1 => edits().prop_map(Action::Start),
        4 => edits().prop_map(Action::FollowUp),
        3 => any_edit().prop_map(Action::ByHand),
        6 => (0..3_usize, prop::option::weighted(0.3, 0..3_usize)).prop_map(|(age, file)| Action::Apply(age, file)),
        2 => Just(Action::Undo),
        1 => Just(Action::BackOut),
        1 => Just(Action::Gc),
    ]
}

struct Day {
    world: World,
    tasks: Vec<String>,
    applied: Vec<String>,
    lines_written: usize,
}

impl Day {
    /// Each line that is written is the only one of its text.
    fn script(&mut self, author: &str, edits: &[Edit]) -> String {
        let mut script = "mkdir -p folder ignored".to_owned();
        for edit in edits {
            self.lines_written += 1;
            let line = format!("{author}-{}", self.lines_written);
            script += &match edit {
                Edit::ReplaceLine(name, number) => format!("\n[ ! -f {name} ] || sed -i '{number}c {line}' {name}"),
                Edit::Append(name) => format!("\necho {line} >> {name}"),
                Edit::Remove(name) => format!("\nrm -f {name}"),
                Edit::Move(from, to) => format!("\n[ ! -f {from} ] || [ -e {to} ] || mv {from} {to}"),
            };
        }
        script
    }

    fn patch(&self, task: &str, paths: &[&str]) -> Option<String> {
        let shown = self.world.errand(&[&["diff", "--patch", task, "--"], paths].concat());
        (shown.code == 0).then_some(shown.stdout)
    }

    fn users_lines(&self) -> BTreeSet<String> {
        by_hand(&self.world, "grep -rh --exclude-dir=.git ^user- . || true").lines().map(String::from).collect()
    }

    fn act(&mut self, action: &Action) {
        match action {
            Action::Start(edits) | Action::FollowUp(edits) => {
                let script = self.script("agent", edits);
                let earlier = self.tasks.last().filter(|_| matches!(action, Action::FollowUp(_)));
                let flags: Vec<&str> = earlier.iter().flat_map(|task| ["--continue", task]).collect();
                let task = id(&edit(&self.world, &script, &flags)).to_owned();
                self.tasks.push(task);
            }
            Action::ByHand(edit) => {
                let script = self.script("user", std::slice::from_ref(edit));
                by_hand(&self.world, &script);
            }
            Action::Apply(age, file) => {
                if let Some(task) = self.tasks.iter().rev().nth(age % self.tasks.len().max(1)).cloned() {
                    self.apply(task, *file);
                }
            }
            Action::Undo => self.undo(),
            Action::BackOut => {
                by_hand(&self.world, "if [ -d ../before ]; then rm -rf ./*; cp -r ../before/. .; fi");
            }
            Action::Gc => self.gc(),
        }
    }

    fn apply(&mut self, task: String, file: Option<usize>) {
        let world = &self.world;
        let changes = world.json(&["show", &task])["changes"].take();
        let listed: Vec<&str> =
            changes["files"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap()).collect();
        let paths: Vec<&str> = file.and_then(|number| listed.get(number)).into_iter().copied().collect();
        let shown = world.errand(&[&["diff", &task, "--"], &paths[..]].concat()).ok().stdout;
        let patch = self.patch(&task, &paths).unwrap();
        let without_ids =
            |text: &str| text.lines().filter(|line| !line.starts_with("index ")).collect::<Vec<_>>().join("\n");
        assert_eq!(without_ids(&shown), without_ids(&patch));
        assert!(!paths.is_empty() || shown.matches("diff --git").count() == listed.len(), "{changes} against {shown}");

        let before = files(&world.repo, ".git");
        by_hand(world, "rm -rf ../expected; cp -r . ../expected; rm -rf ../expected/.git");
        let applied = world.errand(&[&["apply", "--json", &task, "--"], &paths[..]].concat()).json();
        if applied["files_changed"].as_u64().unwrap_or(0) == 0 {
            let is_explained = applied["error"].is_object() || changes["decision"] == "applied" || shown.is_empty();
            assert!(is_explained, "{applied} after {shown}");
            let is_foretold = changes["conflicts"].is_array() || changes["decision"] == "applied";
            assert!(applied["error"]["code"] != "apply_conflict" || is_foretold, "{applied} after {changes}");
            return assert_eq!(files(&world.repo, ".git"), before);
        }
        by_hand(world, "rm -rf ../before; cp -r ../expected ../before");
        finish(world.program("git").arg("apply").current_dir(world.path("~/expected")), shown.as_bytes()).ok();
        assert_eq!(files(&world.repo, ".git"), files(&world.path("~/expected"), ".git"), "after {shown}");
        self.applied.push(task);
    }

    fn undo(&mut self) {
        let Some(task) = self.applied.pop() else { return };
        let lines = self.users_lines();
        let before = files(&self.world.repo, ".git");
        if self.world.errand(&["apply", "--undo", &task]).code != 0 {
            assert_eq!(files(&self.world.repo, ".git"), before);
        }
        assert!(self.users_lines().is_superset(&lines), "an undo lost one of {lines:?}");
    }

    fn gc(&mut self) {
        let is_open = |task: &&String| self.world.json(&["show", task])["changes"]["decision"].is_null();
        let open = self.tasks.iter().filter(is_open).map(|task| (task.clone(), self.patch(task, &[]).unwrap()));
        let open: Vec<_> = open.filter(|(_, patch)| !patch.is_empty()).collect();
        self.world.errand(&["gc", "--older-than=0s"]).ok();
        for (task, patch) in open {
            assert_eq!(self.patch(&task, &[]), Some(patch));
        }
        self.tasks.retain(|task| self.world.errand(&["show", task]).code == 0);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(4, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(17),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_project_after_apply_is_the_project_before_plus_the_diff(actions in prop::collection::vec(any_action(), 16)) {
        let world = world_with("");
        by_hand(&world, "echo ignored > .gitignore; mkdir folder; for name in a b folder/c; do seq -f \"$name %g\" 12 > $name; done");
        world.commit();
        by_hand(&world, "seq -f user-d%g 12 > folder/d");
        let mut day = Day { world, tasks: Vec::new(), applied: Vec::new(), lines_written: 0 };
        actions.iter().for_each(|action| day.act(action));
    }
}
