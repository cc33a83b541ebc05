//! Work that outlives a lost database or a killed process.

use super::*;

const DATABASE: &str = "~/.local/state/errand/errand.db";

fn gc(world: &World) -> Value {
    world.json(&["gc", "--older-than=0s"])
}

#[test]
fn work_outlives_a_damaged_database_and_the_rest_of_the_disk_is_freed() {
    let world = world_with("");
    let applied = edit(&world, "echo applied > applied", &[]);
    world.errand(&["apply", id(&applied)]).ok();
    edit(&world, "echo wanted > wanted; rm README.md", &[]);
    let running = json!([shell("echo unwanted > unwanted"), {"touch": "edited"}, {"await": "never"}]);
    let running = world.start("fake", running, &[WRITE]);
    world.wait_for("edited");
    let (guard, supervisor) = world.supervisors(&running);
    [guard, supervisor].into_iter().for_each(|pid| signal(pid, rustix::process::Signal::KILL));
    world.wait_until_nothing_runs();

    world.write(DATABASE, "damage ".repeat(10_000));
    world.write(&format!("{DATABASE}-wal"), "damage");
    let said = assert_error(&world.json(&["list"]), "storage_failed");
    assert!(said.contains("is damaged") && said.contains("`errand gc`") && !said.contains("yours to write"), "{said}");
    std::fs::remove_file(world.path(DATABASE)).unwrap();

    let foreseen = world.json(&["gc", "--dry-run"]);
    assert_eq!((sites(&world), &world.json(&["list"])["tasks"]), (3, &json!([])));
    let swept = gc(&world);
    assert_eq!((&swept["recovered"], &swept["removed_workspaces"]), (&foreseen["recovered"], &json!(1)));
    assert_eq!(gc(&world)["kept"].as_array().unwrap().len(), 2);
    for task in swept["recovered"].as_array().unwrap().iter().map(|id| id.as_str().unwrap()) {
        assert_error(&world.json(&["retry", task]), "invalid_request");
        if world.errand(&["diff", task]).ok().stdout.contains("+unwanted") {
            world.errand(&["discard", task]).ok();
        } else {
            world.errand(&["apply", "--force", task]).ok();
        }
    }
    assert_eq!(world.git(&["status", "--short"]), " D README.md\n?? applied\n?? wanted\n");
    assert_eq!((&gc(&world)["removed"], sites(&world)), (&json!(2), 0));
}

#[test]
fn gc_never_takes_a_workspace_that_may_be_another_state_directorys() {
    let world = world_with("");
    let result = edit(&world, "echo new > new", &[]);
    let gc_elsewhere = || {
        let mut gc = world.command(&["gc", "--older-than=0s", "--json"]);
        finish(gc.env("ERRAND_STATE_DIR", world.path("~/other")), b"").json()
    };
    assert_eq!(gc_elsewhere(), json!({"removed": 0, "dry_run": false}));

    world.wait_until_nothing_runs();
    std::fs::remove_dir_all(world.path(DATABASE).parent().unwrap()).unwrap();
    assert_eq!(gc_elsewhere()["unknown_workspaces"], json!([root(&result).parent()]));
    assert!(root(&result).join("new").exists());
}

/// Starts a task, and returns once its check has deleted the agent's file and made one of its own.
fn start_damaging_check(world: &World) -> String {
    let check = "--check=rm work; touch litter; sleep 600";
    let task = world.start("fake", json!([shell("echo work > work; echo done")]), &[WRITE, check]);
    let files = || walkdir::WalkDir::new(world.path("~/.local/share/errand/workspaces")).into_iter().flatten();
    wait_until("the check", || files().any(|file| file.file_name() == "litter"));
    task
}

#[test]
fn what_a_check_did_is_undone_also_if_the_supervisor_dies_during_it() {
    let world = world_with("");
    let task = start_damaging_check(&world);
    signal(world.supervisors(&task).1, rustix::process::Signal::KILL);
    let result = world.json(&["wait", &task]);
    assert_eq!(result["state"], "orphaned");
    assert_eq!(changed(&result), ["added work"]);
}

#[test]
fn what_a_check_did_is_undone_also_if_the_sandbox_dies_during_it() {
    let world = world_with("");
    let task = start_damaging_check(&world);
    let (_, supervisor) = world.supervisors(&task);
    let is_keeper = |process: &Process| process.parent == supervisor && process.command.ends_with("__sandbox");
    // Only a sandbox of namespaces has a keeper. Any other lives in the supervisor.
    let keeper = world.processes().into_iter().find(is_keeper).map_or(supervisor, |keeper| keeper.pid);
    signal(keeper, rustix::process::Signal::KILL);
    let result = world.json(&["wait", &task]);
    assert_ne!(result["state"], "succeeded");
    assert_eq!(changed(&result), ["added work"]);
}

#[test]
fn an_apply_that_was_killed_before_its_record_can_be_undone() {
    let world = world_with("");
    let result = edit(&world, "echo new > new", &[]);
    world.wait_until_nothing_runs();
    let lock = rusqlite::Connection::open(world.path(DATABASE)).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut apply = world.spawn(&["apply", id(&result)]);
    let journals = world.path(DATABASE).with_file_name("applying");
    wait_until("the files to be final", || world.path("new").exists() && journals.read_dir().unwrap().count() == 0);
    apply.kill().unwrap();
    apply.wait().unwrap();
    drop(lock);

    world.errand(&["apply", "--undo", id(&result)]).ok();
    assert_eq!(world.git(&["status", "--short"]), "");
}

#[test]
fn one_undo_takes_back_a_partial_apply_that_was_given_twice() {
    let world = world_with("");
    let result = edit(&world, "echo a > a; echo b > b", &[]);
    world.errand(&["apply", id(&result), "--", "a"]).ok();
    world.errand(&["apply", id(&result), "--", "a"]);
    world.errand(&["apply", "--undo", id(&result)]).ok();
    assert_eq!(world.git(&["status", "--short"]), "");
}
