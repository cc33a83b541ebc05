//! Properties of path containment, over paths and sandboxes that nobody would write by hand.

use std::fs;
use std::os::unix::fs::symlink;

use proptest::prelude::*;
use proptest::sample::select;

use crate::host;
use crate::policy::confinement::{ConfinedTask, Places, Shell, confine};
use crate::policy::directory::{self, Surroundings};
use crate::policy::*;
use crate::sandbox::{Backend, Exposure, Machine, View};
use crate::task::ToolKind;

/// Each link in the project, and where it leads.
const LINKS: [(&str, &str); 7] = [
    ("to-sub", "sub"),
    ("to-git", ".git"),
    ("to-outside", "../project-beside"),
    ("to-home", ".."),
    ("to-missing", "../missing"),
    ("to-self", "to-self"),
    ("sub/to-top", ".."),
];

/// A home with a project in it, deep enough that no generated path leaves the temporary directory.
fn home() -> (tempfile::TempDir, PathBuf) {
    let root = tempfile::tempdir().unwrap();
    let home = root.path().canonicalize().unwrap().join("1/2/3/4/home");
    for folder in ["project/sub", "project/.git", "project-beside"] {
        fs::create_dir_all(home.join(folder)).unwrap();
    }
    for (link, target) in LINKS {
        symlink(target, home.join("project").join(link)).unwrap();
    }
    (root, home)
}

fn path_from_project() -> impl Strategy<Value = String> {
    let plain = select(&[".", "..", "", "sub", "new", ".git", ".GIT", "project", "project-beside", "to-top"][..]);
    let part = prop_oneof![2 => plain, 1 => select(&LINKS[..]).prop_map(|(link, _)| link)];
    prop::collection::vec(part, 0..5).prop_map(|parts| format!("./{}", parts.join("/")))
}

fn place() -> impl Strategy<Value = PathBuf> {
    "(/(a|ab|b)){0,3}".prop_map(|path| Path::new("/").join(path))
}

fn caller() -> impl Strategy<Value = Caller> {
    let places = prop::collection::vec((place(), select(&[Access::None, Access::Read, Access::Write][..])), 1..6);
    places.prop_map(|places| {
        let mut caller = Caller::model("");
        caller.places = places;
        caller
    })
}

fn every_place() -> impl Iterator<Item = PathBuf> {
    let deeper = |paths: &Vec<PathBuf>| {
        Some(paths.iter().flat_map(|path| ["a", "ab", "b", "c"].map(|name| path.join(name))).collect())
    };
    std::iter::successors(Some(vec!["/".into()]), deeper).skip(1).take(3).flatten()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_edit_that_is_granted_lands_in_the_project_and_outside_git(path in path_from_project(), name in select(&["new", "to-missing", ".git"][..])) {
        let (_root, home) = home();
        let project = home.join("project");
        let file = project.join(path).join(name);
        let turn = Turn { directory: Some(project.clone()), access: Access::Write, ..crate::fuzzing::PLAN.turn.clone() };
        let files = View([(project.clone(), Exposure::Writable)].into());
        let confinement = crate::policy::confinement::Confinement { files, ..Default::default() };
        let is_granted = permission::grants(&turn, &confinement, ToolKind::Edit, &[host::resolve_under(Path::new("/"), &file)]);
        let had_folder = file.parent().unwrap().is_dir();
        // The kernel is the judge of where the path leads.
        if fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, "")).is_ok() {
            let landed = file.canonicalize()?;
            let is_inside = landed.starts_with(&project) && !landed.iter().any(|part| part.eq_ignore_ascii_case(".git"));
            prop_assert!(is_granted == is_inside || (is_inside && !had_folder), "{:?} is {:?}", file, landed);
        }
    }

    #[test]
    fn a_directory_is_allowed_exactly_if_it_is_in_the_workspace_and_that_is_below_home(path in path_from_project(), workspace in path_from_project()) {
        let (_root, home) = home();
        let real = |path| home.join("project").join(path).canonicalize().unwrap_or(home.join("project"));
        let directory = real(path);
        let workspace = real(workspace);
        let around = Surroundings { home: &home, workspaces: std::slice::from_ref(&workspace), work_tree: None, listed: &[] };
        let text = |path: &Path| format!("{}/", path.display());
        let is_inside = text(&directory).starts_with(&text(&workspace)) && text(&workspace).len() > text(&home).len();
        prop_assert_eq!(directory::check(&directory, &["@workspace".into()], &around).is_ok(), is_inside);
    }

    #[test]
    fn an_agent_reads_no_more_than_its_caller(caller in caller(), extra in place()) {
        static CONFIG: std::sync::LazyLock<Config> = std::sync::LazyLock::new(|| Config::parse(Path::new("/"), String::new()).unwrap());
        let machine = Machine { backend: Some(Backend::Namespaces), shortfall: None };
        for directory in every_place().take(20).filter(|directory| caller.access_in(Some(directory)) > Some(Access::None)) {
            // As the planner finds them: the widest folder around it that the caller reads, and what the config adds.
            let root = directory.ancestors().take_while(|folder| caller.may_read(folder)).last().unwrap();
            let writable = Vec::from_iter(Some(extra.join("a")).filter(|path| caller.may_read(path)));
            let closed = caller.closed_places().collect();
            let places = Places { home: "/home".into(), project: vec![root.into()], writable, closed, ..Places::default() };
            let provider = CONFIG.provider("copilot").unwrap().clone();
            let capabilities = crate::agent::capabilities(&provider);
            let candidate = Candidate { role: None, provider, capabilities, access: Access::Read, asks: false };
            let task = ConfinedTask {
                candidate: &candidate,
                shell: Shell::Own,
                directory: Some(&directory),
                workspace: None,
                placement: crate::task::Placement::Apart,
                has_check: false,
                network: Default::default(),
                environment: Default::default(),
                rules: Default::default(),
                git: None,
            };
            let held = confine(task, &places, &machine)?;
            let sandbox = held.sandbox.unwrap();
            for view in [sandbox.project.with(&sandbox.agent), sandbox.project.with(&sandbox.commands.unwrap().view), held.files] {
                prop_assert!(view.shows(&directory));
                prop_assert_eq!(every_place().find(|path| view.shows(path) && !caller.may_read(path)), None, "{:?}", view);
            }
        }
    }

    #[test]
    fn a_caller_reads_all_of_another_exactly_if_no_path_says_otherwise(one in caller(), other in caller()) {
        let holds = every_place().all(|path| one.may_read(&path.join("c")) || !other.may_read(&path.join("c")));
        prop_assert_eq!(one.reads_all_of(other.places), holds);
    }
}
