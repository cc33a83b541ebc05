//! Who may edit in place or apply, and which options go with which task.

use super::*;

/// A parent that says, as Codex does, where it may write.
fn codex(world: &World, writable: &[&Path]) -> Mcp {
    let places: Vec<_> = writable.iter().map(|path| (*path, "write")).chain([("/".as_ref(), "read")]).collect();
    codex_with(world, &places)
}

fn codex_with(world: &World, places: &[(&Path, &str)]) -> Mcp {
    let entry = |(path, access): &(&Path, &str)| json!({"path": {"type": "path", "path": path}, "access": access});
    let entries: Vec<Value> = places.iter().map(entry).collect();
    let mut mcp = world.mcp(&[]);
    mcp.meta = json!({"codex/sandbox-state": {
        "sandboxCwd": format!("file://{}", world.repo.display()),
        "permissionProfile": {"type": "managed", "file_system": {"type": "restricted", "entries": entries}},
    }});
    mcp
}

#[test]
fn an_external_sandbox_gives_no_files_to_a_parent_that_may_read_only_some() {
    let world = world_with("sandbox = 'external'");
    let mut limited = codex_with(&world, &[(&world.repo, "write")]);
    let mut start = |access: &str| limited.call("subagent_fake", json!({"prompt": "hi", "access": access}));
    assert_holds(&assert_error(&start("read"), "unsupported"), "could read what the caller may not");
    assert!(world.prompts().is_empty());
    assert_eq!(start("none")["state"], "succeeded");
    assert_eq!(codex(&world, &[]).call("subagent_fake", json!({"prompt": "hi"}))["state"], "succeeded");
}

#[test]
fn an_option_that_cannot_be_used_is_refused() {
    let world = world_with("");
    for (flags, code, part) in [
        ("--ref=HEAD", "invalid_request", "`ref` needs `write`"),
        ("--in-place", "invalid_request", "`in_place` needs `write`"),
        ("--blank --access=none", "invalid_request", "`blank` needs `write`"),
        ("--check=true", "invalid_request", "`check` needs `write`"),
        ("--preset=coder --access=write", "unsupported", "no presets"),
        ("--access=write --ref=HEAD --in-place", "invalid_request", "exclude each other"),
        ("--access=write --ref=--all", "invalid_request", "not a valid ref"),
        ("--access=write --check=", "invalid_request", "not a command"),
    ] {
        assert_holds(&assert_error(&world.run("fake", json!("x"), &flags.split(' ').collect::<Vec<_>>()), code), part);
    }
    assert_eq!((world.records().len(), sites(&world)), (0, 0));
    let read = world.run("fake", json!("x"), &[]);
    assert_eq!(read.get("changes"), Some(&Value::Null));
    for verb in ["diff", "apply", "discard"] {
        assert_error(&world.json(&[verb, id(&read)]), "invalid_request");
    }
}

#[test]
fn in_place_the_changes_are_the_agents_alone_and_gc_leaves_the_files() {
    let world = world_with("");
    world.write("earlier", "the user's");
    by_hand(&world, "git config core.excludesFile ~/rules; echo '*.key' > ~/rules; mkdir keys; touch keys/old.key");
    let result = edit(&world, "echo more >> README.md; touch keys/notes", &["--in-place"]);
    assert_eq!(
        (changed(&result), root(&result)),
        (vec!["modified README.md".into(), "added keys/notes".into()], world.repo.clone())
    );
    for verb in ["apply", "discard"] {
        assert_holds(&assert_error(&world.json(&[verb, id(&result)]), "invalid_request"), "in place");
    }
    assert_eq!((&world.json(&["gc", "--older-than=0s"])["removed"], sites(&world)), (&json!(1), 0));
    assert_eq!(world.git(&["status", "--short"]), " M README.md\n?? earlier\n?? keys/\n");
}

#[test]
fn a_parent_edits_in_place_only_as_the_config_allows() {
    let world = world_with("");
    let mut parents = [world.mcp(&[]), codex(&world, &[&world.repo]), codex(&world, &[&world.temporary()])];
    for (setting, expected) in
        [("never", [false; 3]), ("inherit", [false, true, false]), ("allow", [true, true, false])]
    {
        configure(&world, &format!("in_place = '{setting}'"));
        let is_accepted = parents.each_mut().map(|parent| {
            let reply = parent
                .call("task_start", json!({"provider": "fake", "prompt": "x", "access": "write", "in_place": true}));
            assert!(reply["task_id"].is_string() || reply["error"]["code"] == "access_not_allowed", "{reply}");
            reply["task_id"].is_string()
        });
        assert_eq!(is_accepted, expected, "{setting}");
    }
}

#[test]
fn task_apply_is_destructive_and_only_for_a_parent_that_may_write_there() {
    let world = world_with("");
    world.write("sub/file", "");
    let task = json!({"task_id": id(&edit(&world, "touch new ../top", &["--cwd=sub"]))});
    let mut dsh = Mcp::connect(&mut world.command(&["mcp"]), "dsh-mcp-client");
    let tool = dsh.tools().into_iter().find(|tool| tool["name"] == "task_apply").unwrap();
    assert_eq!(
        (&tool["annotations"]["destructiveHint"], &tool["annotations"]["readOnlyHint"]),
        (&json!(true), &json!(false))
    );

    assert_holds(&assert_error(&dsh.call("task_apply", task.clone()), "access_not_allowed"), "no_apply_for");
    for writable in [&[][..], &[&*world.path("sub")]] {
        assert_error(&codex(&world, writable).call("task_apply", task.clone()), "access_not_allowed");
    }
    configure(&world, "no_apply_for = []\nallowed_dirs = ['~/project/sub']");
    assert_error(&dsh.call("task_apply", task.clone()), "directory_not_allowed");
    configure(&world, "no_apply_for = []");
    assert_eq!(dsh.call("task_apply", json!({"task_id": task["task_id"], "check": true}))["applied"], false);
    assert!(!world.path("top").exists());
    assert_eq!(dsh.call("task_apply", task)["applied"], true);
    assert!(world.path("top").exists());
}

#[test]
fn with_six_providers_that_may_write_the_tool_definitions_stay_under_10_kb() {
    let installed = ["codex", "copilot", "dsh", "opencode"]
        .map(|name| format!("providers.{name} = {{ enabled = true, command = {} }}\n", json!([fake_agent()])));
    let world = world_with(&format!("in_place = 'allow'\nproviders.fake.enabled = false\n{}", installed.concat()));
    let tools = world.mcp(&[]).tools();
    let subagents = tools.iter().filter(|tool| tool["name"].as_str().unwrap().starts_with("subagent_"));
    assert_eq!(subagents.filter(|tool| tool["name"] != "subagent_demo").count(), 6);
    let bytes = json!(tools).to_string().len();
    assert!(bytes < 10_000, "{bytes} bytes");
}

#[test]
fn logins_and_what_the_parent_is_denied_are_hidden_from_the_agent_and_the_check() {
    let world = world_with(
        "providers.claude_code.state_dirs = ['~/.claude.json']\nproviders.fake.writable_dirs = ['~/private/cache']\nproviders.fake.add_dir = ['~/private', '~/private/open']",
    );
    let secrets = "~/private/key ~/private/cache/key ~/.claude.json.backup ~/.claude.json.backup.17 ~/.cursor/key ~/.config/cursor/key";
    secrets.split(' ').for_each(|file| drop(world.write(file, "secret\n")));
    world.write("~/private/open/notes", "open\n");
    let (closed, open) = (world.path("~/private"), world.path("~/private/open"));
    let places = [("/".as_ref(), "read"), (&*world.repo, "write"), (&*closed, "deny"), (&*open, "read")];
    let mut parent = codex_with(&world, &places);
    let script = format!("cat {secrets} ~/private/open/notes 2>/dev/null || true");
    let prompt = json!([shell(&script)]).to_string();
    for (access, check) in [("read", None), ("write", Some(&script))] {
        let mut request = json!({"provider": "fake", "prompt": prompt, "access": access, "id": access});
        check.into_iter().for_each(|check| request["check"] = json!(check));
        parent.call("task_start", request);
        world.errand(&["wait", access]).ok();
        assert_eq!(output(&world.json(&["show", access])), "open\n");
    }
    assert_eq!(output(&world.json(&["show", "write"])["check"]), "open\n");
}

#[test]
fn a_parent_gets_no_check_and_no_copy_that_reaches_further_than_it_does() {
    let world = world_with("in_place = 'allow'");
    let (root, repo, sub) = (Path::new("/"), &*world.repo, &*world.path("sub"));
    world.write("sub/file", "");
    let whole = [(root, "read"), (repo, "write"), (sub, "read")];
    for (places, options, cause) in [
        (&whole[..1], json!({}), "has `read` access itself"),
        (&whole[1..], json!({}), "only the folders"),
        (&whole[..], json!({"in_place": true}), "all of that directory"),
        (&whole[..], json!({"provider": "claude_code"}), "turned commands off"),
        (&[(root, "read"), (&*world.home, "deny"), (sub, "write")][..], json!({"cwd": sub}), "sandbox hides"),
    ] {
        let mut request = json!({"provider": "fake", "prompt": "x", "access": "write", "check": "true"});
        request.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        let reply = codex_with(&world, places).call("task_start", request);
        assert_holds(&assert_error(&reply, "access_not_allowed"), cause);
    }
}

#[test]
fn a_parent_that_may_not_write_neither_steers_a_writer_nor_answers_its_question() {
    let world = world_with("");
    let input = json!({"questions": [{"question": "Which?"}]});
    let question = json!({"subtype": "can_use_tool", "tool_name": "AskUserQuestion", "input": input});
    let script =
        json!([{"request": {"type": "control_request", "request_id": "q", "request": question}}, {"say": "Done"}]);
    let id = world.start("claude_code", script, &[WRITE, "--approvals=ask"]);
    wait_until("the question", || world.state(&id) == "waiting");
    let request = world.json(&["show", &id])["pending"][0]["request_id"].clone();
    let answer = json!({"task_id": id, "request_id": request, "message": "B"});

    for arguments in [json!({"task_id": id, "message": "Edit more"}), answer.clone()] {
        assert_error(&codex(&world, &[]).call("task_send", arguments), "access_not_allowed");
    }
    codex(&world, &[&world.repo]).call("task_send", answer);
    assert_eq!(world.json(&["wait", &id])["output"], "Done");
}

/// What a task of the parent's says, or the refusal.
fn outcome(world: &World, parent: &mut Mcp, script: &str, mut request: Value) -> Value {
    request["prompt"] = json!([shell(&format!("{script} 2>/dev/null || true; echo done"))]).to_string().into();
    let started = parent.call("task_start", request);
    started["task_id"].as_str().map_or(started.clone(), |id| world.json(&["wait", id]))
}

#[test]
fn a_parent_goes_on_only_in_a_workspace_that_holds_nothing_hidden_from_it() {
    let world = world_with("in_place = 'allow'");
    world.write("sub/file", "open\n");
    world.write("closed/file", "secret\n");
    let (root, repo, sub, closed) = (Path::new("/"), &*world.repo, &*world.path("sub"), &*world.path("closed"));
    let mut denied = codex_with(&world, &[(root, "read"), (repo, "write"), (closed, "deny")]);
    let mut narrow = codex_with(&world, &[(root, "read"), (repo, "deny"), (sub, "write")]);
    let look = "cat file ../closed/file";
    for flags in [&["--cwd=sub"][..], &["--cwd=sub", "--in-place"]] {
        let persons = edit(&world, "echo 1 >> notes", flags);
        for (how, access) in [("continue_from", "read"), ("continue_from", "write"), ("fork", "read")] {
            for parent in [&mut denied, &mut narrow] {
                let refusal = outcome(&world, parent, look, json!({how: id(&persons), "access": access}));
                assert_holds(&assert_error(&refusal, "access_not_allowed"), "without leaving it out");
            }
        }
    }
    let own = outcome(
        &world,
        &mut denied,
        &format!("touch own; {look}"),
        json!({"provider": "fake", "access": "write", "cwd": sub}),
    );
    let next = outcome(&world, &mut denied, look, json!({"continue_from": id(&own), "access": "read"}));
    assert_eq!([output(&own), output(&next)], ["open\ndone\n"; 2]);
}

#[test]
fn the_agent_of_a_parent_that_reads_only_listed_folders_reads_no_others() {
    let world = world_with("providers.dsh_desktop.enabled = true\nproviders.fake.add_dir = ['~/listed', '~/other']");
    for name in ["sub/file", "AGENTS.md", "~/listed/file", "~/other/file"] {
        world.write(name, format!("text of {name}\n"));
    }
    let (repo, sub, listed) = (&*world.repo, &*world.path("sub"), &*world.path("~/listed"));
    let look = "cat ~/project/sub/file ~/project/AGENTS.md ~/listed/file ~/other/file";
    let mut parent = codex_with(&world, &[(sub, "read"), (listed, "read")]);
    let read = outcome(&world, &mut parent, look, json!({"provider": "fake", "cwd": sub}));
    assert_eq!(output(&read), "text of sub/file\ntext of ~/listed/file\ndone\n");
    assert!(!world.prompts()[0].contains("text of"));
    let unconfined =
        outcome(&world, &mut parent, look, json!({"provider": "dsh_desktop", "cwd": sub, "access": "read"}));
    assert_holds(&assert_error(&unconfined, "unsupported"), "outside errand's sandbox");

    let request = json!({"provider": "fake", "access": "write"});
    let wrote =
        outcome(&world, &mut codex_with(&world, &[(repo, "write")]), &format!("git status -s >new; {look}"), request);
    assert_eq!(
        (output(&wrote), changed(&wrote)),
        ("text of sub/file\ntext of AGENTS.md\ndone\n", vec!["added new".into()])
    );
}

#[test]
fn a_parent_steers_only_a_task_that_reads_no_more_than_it_does() {
    let world = world_with("");
    let mut parent = codex_with(&world, &[("/".as_ref(), "read"), (&world.path("~/private"), "deny")]);
    let script = json!([{"await": "never"}]);
    let persons = world.start("fake", script.clone(), &[]);
    parent.call("task_start", json!({"provider": "fake", "prompt": script.to_string(), "id": "own"}));
    let mut send = |id: &str| parent.call("task_send", json!({"task_id": id, "message": "Read ~/private"}));
    assert_error(&send(&persons), "access_not_allowed");
    assert_eq!(send("own")["task_id"], "own");
}
