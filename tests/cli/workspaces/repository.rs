//! A task sees the project as it is: at its path, with its ignored files, and with a git that tells the truth.

use super::*;

/// Too many files to be copied, so the sandbox shows the user's own.
#[cfg(target_os = "linux")]
const LARGE_BUILD: &str = "echo target > .gitignore; mkdir -p target/deep; (cd target/deep; seq 600 | xargs touch)";

#[cfg(target_os = "linux")]
#[test]
fn the_copy_is_at_the_projects_path_with_its_times_and_its_ignored_files() {
    let world = world_with("");
    by_hand(
        &world,
        &format!(
            "{LARGE_BUILD}; printf 'generated\n*.key\n.env\nlogs\n' >> .gitignore; mkdir generated logs empty ../library
             echo 1 > generated/schema; echo 2 > target/program; echo 3 > ../library/code; touch -d @1000000000 README.md
             echo secret | tee .env generated/server.key > target/.env"
        ),
    );
    let before = checkout(&world);
    let script = "pwd; stat -c %Y README.md; cat generated/schema target/program ../library/code; ls -d logs empty
                  cat .env generated/server.key target/.env 2>/dev/null | grep -c '^secret' || true
                  echo 4 | tee generated/schema > target/program";
    let result = edit(&world, script, &["--add-dir=../library", "--check", "cat generated/schema target/program"]);
    assert_eq!(output(&result), format!("{}\n1000000000\n1\n2\n3\nempty\nlogs\n0\ndone\n", world.repo.display()));
    assert_eq!((output(&result["check"]), changed(&result)), ("4\n4\n", vec![]));
    assert_eq!(checkout(&world), before);
}

#[cfg(target_os = "linux")]
#[test]
fn a_build_folder_can_be_removed_and_a_source_folder_renamed() {
    let world = world_with("");
    by_hand(
        &world,
        &format!("{LARGE_BUILD}; echo __pycache__ >> .gitignore; mkdir -p old/__pycache__; seq 9 > old/code"),
    );
    world.write("old/__pycache__/code.pyc", "");
    world.commit();
    let first = edit(&world, "git mv old new; rm -r target; mkdir target; touch target/fresh", &[]);
    assert_eq!(changed(&first), ["renamed new/code"]);

    let list = "ls target; git status --short";
    let next = edit(&world, list, &["--continue", id(&first)]);
    assert_eq!(output(&next), "fresh\nR  old/code -> new/code\ndone\n");
    // Another task borrows the same copy, and finds nothing of that.
    assert_eq!(look(&world, list, &[]), "deep\n");
    assert_eq!(world.path("target/deep").read_dir().unwrap().count(), 600);
}

#[cfg(target_os = "linux")]
#[test]
fn a_turn_that_only_reads_changes_nothing_in_the_workspace() {
    let world = world_with("");
    by_hand(&world, LARGE_BUILD);
    let first = edit(&world, "echo 1 | tee new > target/built", &[]);
    let spoil = json!([shell("cat new target/built; ls target/deep | wc -l; echo 2 | tee new > target/built")]);
    let read = world.run("fake", spoil, &["--continue", id(&first), "--access=read"]);
    assert_eq!(output(&read), "1\n1\n600\n");
    let next = edit(&world, "cat new target/built", &["--continue", id(&read)]);
    assert_eq!(output(&next), "1\n1\ndone\n");
}

#[test]
fn its_git_says_what_the_users_says() {
    let questions = "git branch --show-current; git status; git diff; git diff --cached; git log --all --format=%H%d
                     git blame list; git ls-files --eol; git rev-parse @{upstream}";
    let start = "seq 9 > list; mkdir kept dropped; touch kept/a dropped/b; git add .; git commit -qm List
                 git clone -q . ../origin; git remote add origin ../origin; git fetch -q; git checkout -qb topic -t origin/main";
    let rivals = "git checkout -q main; sed -i s/5/five/ list; git commit -qam Five; git checkout -q topic
                  sed -i s/5/V/ list; git commit -qam V";
    for state in [
        "echo 10 >> list; git add list; echo 11 >> list; touch new".to_owned(),
        format!("{rivals}; git merge -q main || true"),
        format!("{rivals}; git cherry-pick main || true"),
        format!("{rivals}; git rebase -q main || true"),
        "git sparse-checkout set --sparse-index kept".to_owned(),
        "git config core.autocrlf true; rm list; git checkout -q list; git update-index --split-index".to_owned(),
    ] {
        let world = world_with("");
        by_hand(&world, &format!("{start}; ({state}) >/dev/null 2>&1"));
        // A line that is not committed is blamed on the present moment.
        let ask = format!("(set +e; {questions}) 2>&1 | grep -v 'Not Committed'");
        assert_eq!(look(&world, &ask, &[]), by_hand(&world, &ask), "after {state}");
    }
}

#[test]
fn a_partial_clone_stays_one_and_its_address_loses_its_password() {
    let world = world_with("");
    by_hand(
        &world,
        "echo 1 > README.md; git commit -qam One; git config uploadpack.allowFilter true
         git clone -q --filter=blob:none \"file://$PWD\" ../partial
         git -C ../partial remote set-url origin https://me:made-up@example.invalid/x",
    );
    let script =
        "git fsck --no-progress; git status --short; git remote get-url origin; git config remote.origin.promisor";
    assert_eq!(look(&world, script, &["--cwd=~/partial"]), "https://example.invalid/x\ntrue\n");
}

#[test]
fn a_sparse_partial_clone_takes_a_ref_and_commits() {
    let world = world_with("");
    by_hand(
        &world,
        "mkdir kept; echo 1 > kept/file; git add .; git commit -qm One; git config uploadpack.allowFilter true
         git clone -qn --filter=blob:none \"file://$PWD\" ../partial; cd ../partial
         git sparse-checkout set --no-cone /kept/; git checkout -q",
    );
    for (flags, branch) in [(&["--cwd=~/partial"][..], "now"), (&["--cwd=~/partial", "--ref=HEAD"], "then")] {
        let script = format!("git status --short; echo 2 > kept/file; git commit -qam {branch}; echo 3 > kept/file");
        let result = edit(&world, &script, flags);
        assert_eq!((output(&result), &result["changes"]["commits"]), ("done\n", &json!(1)), "{result}");
        world.errand(&["apply", id(&result), "--branch", branch]).ok();
        let differing = by_hand(&world, &format!("git -C ../partial diff --name-only main {branch}"));
        assert_eq!(differing, "kept/file\n");
    }
}

#[test]
fn a_nested_work_tree_without_its_repository_is_left_out_by_name() {
    let world = world_with("");
    world.write("old/.git", "gitdir: /nowhere\n");
    assert_eq!(edit(&world, "touch new", &[])["changes"]["left_out"], json!(["old"]));
}

#[test]
fn commits_on_a_head_that_was_left_or_in_a_repository_of_the_agents_own_are_kept() {
    let world = world_with("");
    let left = edit(&world, "touch new; git add new; git commit -qm Mine; git checkout -q main", &["--ref=HEAD"]);
    assert_holds(left["changes"]["set_aside"][0].as_str().unwrap(), "detached");
    let own = edit(&world, "test ! -e .git; git init -q; git commit -q --allow-empty -m Mine", &["--blank"]);
    assert_eq!(world.json(&["gc", "--older-than=0s"])["kept"].as_array().unwrap().len(), 2);
    assert_eq!(output(&edit(&world, "git log --format=%s", &["--continue", id(&own)])), "Mine\ndone\n");
}

#[cfg(target_os = "linux")]
#[test]
fn what_the_user_adds_while_a_task_runs_stays_out_of_it() {
    let world = world_with("");
    by_hand(&world, LARGE_BUILD);
    let script = json!([shell("true"), {"touch": "running"}, {"await": "go"}, shell("ls -A; cat .env || true")]);
    let task = world.start("fake", script, &[WRITE]);
    world.wait_for("running");
    by_hand(&world, "echo secret > .env; mkdir later");
    world.release("go");
    let result = world.json(&["wait", &task]);
    assert!(output(&result).starts_with(".git\n.gitignore\nREADME.md\ntarget\ncat: "), "{result}");
}

#[test]
fn a_file_that_is_being_written_fails_no_task() {
    let world = world_with("");
    world.write("database", vec![0; 4 << 20]);
    let mut writer = world.program("sh").args(["-c", "while :; do printf x >> database; done"]).spawn().unwrap();
    for _ in 0..3 {
        let result = edit(&world, "ls; touch new", &[]);
        let is_named = result["changes"]["left_out"] == json!(["database"]);
        assert_ne!(output(&result).contains("database"), is_named, "{result}");
        assert_eq!(changed(&result), ["added new"]);
    }
    writer.kill().unwrap();
    writer.wait().unwrap();
}

#[test]
fn what_an_agent_stashed_or_left_on_another_branch_is_kept_and_lands_on_branches() {
    let world = world_with("");
    let script = "git checkout -qb idea; echo 1 > idea; git add idea; git commit -qm Idea; git checkout -q main
                  echo work >> README.md; git stash -q";
    let result = edit(&world, script, &[]);
    assert_eq!((changed(&result), &result["changes"]["set_aside"]), (vec![], &json!(["stash@{0}", "idea"])));
    assert_eq!(world.json(&["gc", "--older-than=0s"])["kept"], json!([id(&result)]));
    assert_holds(output(&edit(&world, "git stash list", &["--continue", id(&result)])), "stash@{0}");

    let applied = world.json(&["apply", id(&result), "--branch=fix"]);
    assert_eq!(applied["other_branches"], json!(["fix-stash-0", "fix-idea"]), "{applied}");
    assert_eq!(
        by_hand(&world, "git show fix-idea:idea; git stash apply -q fix-stash-0; tail -1 README.md"),
        "1\nwork\n"
    );
}

#[test]
fn a_fork_has_the_commits_and_the_private_files_of_its_turn() {
    let world = world_with("");
    let first = edit(&world, "echo 1 > key; chmod 600 key; git add key; git commit -qm Mine", &[]);
    let fork =
        edit(&world, "git log -1 --format=%s%d; git status --short; ls -l key | cut -c1-10", &["--fork", id(&first)]);
    assert_eq!(output(&fork), "Mine (HEAD -> main)\n-rw-------\ndone\n");
    assert_eq!(fork["changes"]["commits"], 1);
}
