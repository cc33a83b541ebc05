//! Caps, budgets, quota, routes and reports.

use rustix::process::Signal;

use crate::http::client::Served;
use crate::support::*;

/// Copilot's own manifest on the fake, which `gemini_copilot` inherits.
fn copilot(more: &str) -> String {
    let hello = json!({"agentInfo": {"name": "Copilot", "version": "1.0.102"}});
    let command = json!([fake_agent(), "acp", format!("--hello={hello}")]);
    format!("[providers.copilot]\nenabled = true\ncommand = {command}\nstate_dirs = ['~/.fake']\n{more}")
}

fn spending(credits: f64) -> Value {
    json!([{"spend": {"credits": credits}}, {"say": "done"}])
}

/// A task that keeps its reservation until `go` is released, and then spends this much.
fn holding(credits: f64) -> Value {
    json!([{"await": "go"}, {"spend": {"credits": credits}}, {"say": "done"}])
}

fn budget(world: &World) -> Value {
    world.json(&["usage"])["accounts"][0]["budgets"][0].take()
}

fn out_of_quota() -> Value {
    let info = json!({"status": "rejected", "rateLimitType": "five_hour", "resetsAt": jiff::Timestamp::now().as_second() + 3600});
    json!([
        {"send": {"type": "rate_limit_event", "rate_limit_info": info}},
        {"send": {"type": "assistant", "error": "rate_limit", "message": {}}},
        {"end": {"is_error": true, "result": "limit reached"}},
    ])
}

#[test]
fn a_task_ends_at_its_cap_with_its_answer_so_far() {
    let world = World::new();
    world.configure(&copilot("task_cap = { credits = 30 }"));
    let script = json!([{"say": "so far"}, {"spend": {"credits": 20}}, {"spend": {"credits": 20}}, {"await": "never"}]);
    let result = world.run("copilot", script, &[]);
    assert_holds(&assert_error(&result, "cap_reached"), "30 credits");
    assert_holds(&assert_error(&result, "cap_reached"), "a higher `--cap`");
    assert_eq!(
        (&result["output"], &result["usage"]["credits"], &result["usage"]["incomplete"]),
        (&json!("so far"), &json!(40.0), &json!(true))
    );

    let silent = json!([{"repeat": [40, {"tool": {"kind": "read", "status": "completed"}}]}, {"await": "never"}]);
    let result = world.run("copilot", silent, &[]);
    assert_holds(&assert_error(&result, "cap_reached"), "unreported");
    assert_eq!(result["usage"]["credits"], Value::Null);
}

#[test]
fn copilot_and_gemini_copilot_each_have_their_own_cap() {
    let world = World::new();
    let credits = |provider| world.run(provider, json!("hi"), &["--dry-run"])["cap"]["credits"].take();
    world.configure(&copilot(""));
    assert_eq!(["copilot", "gemini_copilot"].map(credits), [500.0, 30.0]);
    world.configure(&copilot("task_cap = { credits = 10 }"));
    assert_eq!(["copilot", "gemini_copilot"].map(credits), [10.0, 30.0]);
}

#[test]
fn a_person_raises_a_cap_as_far_as_the_budget_goes() {
    let world = World::new();
    world.configure(&copilot("task_cap = { credits = 30 }\ndaily_cap = { credits = 150 }"));
    assert_eq!(world.run("copilot", spending(50.0), &["--cap", "credits=60"])["state"], "succeeded");

    let mut served = Served::new(&world);
    served.sign_in(&world);
    let prompt = spending(50.0).to_string();
    let request =
        json!({"provider": "copilot", "prompt": prompt, "cwd": world.repo, "cap": {"credits": 60}, "id": "page"});
    assert_eq!(served.post("tasks", request).status, 201);
    assert_eq!(world.json(&["wait", "page"])["state"], "succeeded");

    let bounded = world.run("copilot", spending(55.0), &["--cap", "credits=60"]);
    assert_holds(&assert_error(&bounded, "cap_reached"), "cap of 50 credits");
}

#[test]
fn a_model_cannot_raise_a_cap_through_any_door() {
    let world = World::new();
    world.run("claude_code", json!("hi"), &["--cap", "usd=20", "--id", "raised"]);
    let assert_refused = |reply: Value| assert_holds(&assert_error(&reply, "invalid_request"), "only a person");

    let request = json!({"provider": "claude_code", "prompt": "hi", "cwd": world.repo, "cap": {"usd": 20}});
    assert_refused(world.mcp(&[]).call("task_start", request.clone()));
    let served = Served::new(&world);
    assert_refused(served.post("tasks", request).json());
    assert_refused(served.post("tasks/raised/retry", Value::Null).json());

    let in_agents_shell = |arguments: &[&str]| finish(world.command(arguments).env("CLAUDECODE", "1"), b"").json();
    assert_refused(in_agents_shell(&["run", "--json", "-p", "claude_code", "--cap", "usd=20", "hi"]));
    assert_refused(in_agents_shell(&["retry", "--json", "raised"]));
    assert_eq!(world.records().len(), 1);
    assert_eq!(in_agents_shell(&["run", "--json", "-p", "claude_code", "--cap", "usd=1", "hi"])["state"], "succeeded");
}

#[test]
fn a_call_lowers_a_cap_and_an_unenforceable_one_is_refused() {
    let world = World::new();
    world.configure(&copilot(""));
    assert_error(&world.run("copilot", spending(5.0), &["--cap", "credits=4"]), "cap_reached");
    assert_error(&world.run("copilot", spending(5.0), &["--cap", "tokens=100"]), "cap_reached");
    assert_error(&world.run("copilot", spending(5.0), &["--cap", "usd=1"]), "unsupported");
    for cap in ["task_cap", "daily_cap"] {
        world.configure(&format!("[providers.fake]\n{cap} = {{ tokens = 10 }}\nmeter = {{ tokens = 'at_end' }}"));
        assert_error(&world.run("fake", json!("hi"), &[]), "unsupported");
    }
    assert_eq!(world.records().len(), 2);
}

#[test]
fn running_totals_count_once_and_unknown_stays_unknown() {
    let world = World::new();
    let usage = world.run(
        "fake",
        json!([{"spend": {"usd": 0.1}}, {"spend": {"usd": 0.3}}, {"spend": {"usd": 0.3}}, {"say": "a"}]),
        &[],
    )["usage"]
        .take();
    assert_eq!((&usage["usd"], &usage["input_tokens"], &usage["credits"]), (&json!(0.3), &Value::Null, &Value::Null));
    let usage = world.run("fake", json!("hi"), &[])["usage"].take();
    assert_eq!((&usage["usd"], &usage["incomplete"]), (&Value::Null, &json!(true)));
}

#[test]
fn a_total_that_leaves_out_an_unknown_cost_says_so() {
    let world = World::new();
    world.configure("[providers.fake]\ndialect = 'copilot'\nmeter = { tokens = 'per_response' }");
    let unpriced = || world.run("fake", json!([{"spend": {}}, {"say": "a"}]), &[]);
    let is_incomplete = || world.json(&["usage"])["total"]["incomplete"].take();
    assert_eq!(unpriced()["usage"]["incomplete"], false);
    assert_eq!(is_incomplete(), false, "a cost that is wholly unknown shows as unknown");

    world.run("claude_code", json!([{"spend": {"usd": 0.25}}, {"say": "a"}]), &[]);
    assert_eq!(is_incomplete(), true);
    let rows = world.json(&["usage"])["rows"].take();
    assert_eq!([&rows[0]["incomplete"], &rows[1]["incomplete"]], [false, false]);
    assert_holds(&world.errand(&["usage"]).stdout, "$0.25+");
}

#[test]
fn a_budget_is_shared_by_an_account_and_lowers_the_last_cap() {
    let world = World::new();
    world.configure(&copilot("[providers.gemini_copilot]\nmonthly_cap = { credits = 35 }"));
    assert_eq!(world.run("copilot", spending(25.0), &[])["state"], "succeeded");
    let lowered = assert_error(&world.run("gemini_copilot", spending(12.0), &[]), "cap_reached");
    assert!(
        lowered.contains("cap of 10 credits") && lowered.contains("raise `daily_cap` or `monthly_cap`"),
        "{lowered}"
    );
    let refused = world.errand(&["run", "--json", "-p", "copilot", "hi"]);
    let message = assert_error(&refused.json(), "budget_exhausted");
    assert!(
        refused.code == 2
            && message.contains("0 credits of copilot's monthly budget")
            && message.contains("-01 00:00 UTC"),
        "{message}"
    );
    assert_holds(&world.errand(&["usage"]).stdout, "████████████████████  37 credits of 35 credits");
}

#[test]
fn the_lowered_cap_reaches_a_native_flag_and_a_crash_keeps_a_bound_on_its_cost_reserved() {
    let world = World::new();
    world.configure("[providers.claude_code]\ndaily_cap = { usd = 5 }");
    let id = world.start("claude_code", json!([{"spend": {}}, {"await": "never"}]), &[]);
    wait_until("the tokens to be stored", || world.json(&["show", &id])["usage"]["output_tokens"] == 10);
    signal(world.supervisors(&id).1, Signal::KILL);
    let usage = world.json(&["wait", &id])["usage"].take();
    assert_eq!(
        (&usage["input_tokens"], &usage["usd"], &usage["incomplete"]),
        (&json!(100), &Value::Null, &json!(true))
    );

    // At the top prices its tokens cost $0.00375, and the response in flight $1.203.
    world.run("claude_code", json!([{"spend": {"usd": 1}}, {"say": "a"}]), &[]);
    assert!(
        world
            .records()
            .iter()
            .any(|record| record[0]["args"].as_array().unwrap().contains(&json!("--max-budget-usd=3.79325")))
    );
    assert_eq!(
        ["spent", "reserved", "remaining"].map(|field| budget(&world)[field].as_f64().unwrap()),
        [1.0, 1.20675, 2.79325]
    );
}

#[test]
fn a_refused_request_and_a_cancel_hand_their_reservation_back() {
    let world = World::new();
    world.configure(&copilot("daily_cap = { credits = 30 }"));
    let refused = world.run("copilot", json!([{"end": {"error": {"code": -32000, "message": "Log in"}}}]), &[]);
    assert_error(&refused, "not_logged_in");
    assert_eq!(refused["usage"]["incomplete"], false);
    let id = world.start("copilot", json!([{"say": "so far"}, {"touch": "working"}, {"await": "never"}]), &[]);
    world.wait_for("working");
    world.json(&["cancel", &id]);
    assert_eq!(budget(&world)["remaining"], 30.0);

    // A response without credits is not free.
    world.run("copilot", json!([{"spend": {"credits": 4}}, {"spend": {}}, {"say": "a"}]), &[]);
    assert_eq!((&budget(&world)["spent"], &budget(&world)["reserved"]), (&json!(4.0), &json!(4.0)));
}

#[test]
fn fifty_simultaneous_starts_from_five_processes_cannot_overspend() {
    let world = World::new();
    world.configure(&copilot("task_cap = { credits = 30 }\ndaily_cap = { credits = 100 }\nmax_concurrent = 50"));
    let prompt = holding(10.0).to_string();
    let mut servers: Vec<Mcp> = (0..5).map(|_| world.mcp(&[])).collect();
    let start = json!({"provider": "copilot", "prompt": prompt});
    let calls: Vec<Vec<u64>> =
        servers.iter_mut().map(|mcp| (0..10).map(|_| mcp.begin_call("task_start", start.clone())).collect()).collect();
    let replies = servers.iter_mut().zip(calls).flat_map(|(mcp, calls)| {
        calls.into_iter().map(|call| mcp.reply(call)["structuredContent"].take()).collect::<Vec<_>>()
    });
    let (started, queued): (Vec<Value>, Vec<Value>) = replies.partition(|reply| reply["state"] == "running");
    assert!(queued.iter().all(|task| task["state"] == "queued"), "{queued:?}");
    assert_eq!((started.len(), &budget(&world)["reserved"]), (3, &json!(90.0)));

    world.release("go");
    let ends = started.iter().chain(&queued).map(|task| world.json(&["wait", task["task_id"].as_str().unwrap()]));
    let refused = ends.filter(|end| end["error"]["code"] == "budget_exhausted");
    assert_eq!(refused.count(), 40);
    assert_eq!((&budget(&world)["spent"], &budget(&world)["reserved"]), (&json!(100.0), &json!(0.0)));
}

#[test]
fn a_task_waits_for_a_budget_that_its_account_has_reserved_and_its_route_stays_put() {
    let world = World::new();
    world.configure(&copilot("daily_cap = { credits = 35 }\n[routes.r]\nproviders = ['copilot', 'fake']"));
    world.start("gemini_copilot", holding(10.0), &[]);
    let waiting = world.start("r", spending(20.0), &[]);
    let notice = "waiting for copilot's daily budget";
    assert_eq!(world.state(&waiting), "queued");
    assert_holds(&world.errand(&["show", &waiting]).stdout, notice);

    world.release("go");
    let result = world.json(&["wait", &waiting]);
    assert_eq!([&result["provider"], &result["state"]], ["copilot", "succeeded"]);
    assert_eq!(world.errand(&["logs", &waiting]).stdout.matches(notice).count(), 1);
}

#[test]
fn a_wait_for_a_budget_ends_with_a_cancel_or_the_holders_crash() {
    let world = World::new();
    world.configure(&copilot("daily_cap = { credits = 30 }"));
    let holder = world.start("copilot", json!([{"touch": "began"}, {"await": "never"}]), &[]);
    let cancelled = world.start("copilot", spending(1.0), &[]);
    let next = world.start("copilot", spending(1.0), &[]);
    assert_eq!(world.json(&["cancel", &cancelled])["state"], "cancelled");
    world.wait_for("began");
    signal(world.supervisors(&holder).1, Signal::KILL);
    assert_eq!(world.json(&["wait", &next])["state"], "succeeded");
}

#[test]
fn a_budget_that_is_set_or_lowered_applies_to_queued_tasks() {
    for (before, after, code) in [
        ("", "daily_cap = { credits = 10 }", "budget_exhausted"),
        ("daily_cap = { credits = 1000 }", "daily_cap = { credits = 12 }", "cap_reached"),
        ("", "monthly_cap = { usd = 1 }", "unsupported"),
    ] {
        let world = World::new();
        world.configure(&copilot(&format!("max_concurrent = 1\n{before}")));
        world.start("copilot", holding(10.0), &[]);
        let queued = world.start("copilot", spending(5.0), &[]);
        world.configure(&copilot(&format!("max_concurrent = 1\n{after}")));
        world.release("go");
        assert_error(&world.json(&["wait", &queued]), code);
    }
}

#[test]
fn a_budget_that_is_raised_frees_a_waiting_task_wherever_the_config_is() {
    let world = World::new();
    let elsewhere = world.path("~/elsewhere.toml");
    let set_budget = |credits: u32| {
        world.configure(&copilot(&format!("task_cap = {{ credits = 30 }}\ndaily_cap = {{ credits = {credits} }}")));
        std::fs::rename(world.path("~/.config/errand/config.toml"), &elsewhere).unwrap();
    };
    let start = |script: Value, id: &str| {
        let arguments = ["run", "--json", "--background", "--id", id, "-p", "copilot", &script.to_string()];
        finish(world.command(&arguments).env("ERRAND_CONFIG", &elsewhere), b"").json()
    };
    set_budget(30);
    start(holding(1.0), "holder");
    assert_eq!(start(spending(1.0), "waiting")["state"], "queued");

    set_budget(60);
    assert_eq!(world.json(&["wait", "waiting"])["state"], "succeeded");
    assert_eq!(world.state("holder"), "running");
}

#[test]
fn a_queued_task_keeps_its_budgets_when_the_config_breaks() {
    let world = World::new();
    world.configure(&copilot("daily_cap = { credits = 30 }"));
    world.start("copilot", holding(10.0), &[]);
    let queued = world.start("copilot", spending(25.0), &[]);
    world.configure(&copilot("dayly_cap = { credits = 300 }"));
    world.release("go");
    assert_holds(&assert_error(&world.json(&["wait", &queued]), "cap_reached"), "cap of 20 credits");
    assert_holds(&world.errand(&["logs", &queued]).stdout, "keeps the budgets that it was accepted with");
}

#[test]
fn a_queued_task_reserves_only_when_it_starts() {
    let world = World::new();
    world.configure(&copilot("daily_cap = { credits = 30 }\nmax_concurrent = 1"));
    world.start("copilot", json!([{"await": "go"}, {"spend": {"credits": 10}}, {"say": "a"}]), &[]);
    let queued = [world.start("copilot", spending(20.0), &[]), world.start("copilot", spending(1.0), &[])];
    world.release("go");
    assert_error(&world.json(&["wait", &queued[0]]), "cap_reached");
    assert_error(&world.json(&["wait", &queued[1]]), "budget_exhausted");
    assert_eq!(world.records().len(), 2);
}

#[test]
fn a_parent_in_a_loop_is_held_back() {
    let world = World::new();
    world.configure("[providers.fake]\nlaunches_per_minute = 2");
    let mut mcp = world.mcp(&[]);
    let replies: Vec<Value> =
        (0..3).map(|_| mcp.call("task_start", json!({"provider": "fake", "prompt": "hi"}))).collect();
    assert!(replies[1]["error"].is_null());
    assert_holds(&assert_error(&replies[2], "rate_limited"), "try again in");
}

#[test]
fn a_provider_out_of_quota_is_not_launched_until_that_is_cleared() {
    let world = World::new();
    assert_error(&world.run("claude_code", out_of_quota(), &[]), "quota_exhausted");
    assert_holds(
        &assert_error(&world.run("claude_code", json!("hi"), &[]), "quota_exhausted"),
        "--clear-quota claude_code",
    );
    assert_eq!(world.records().len(), 1);
    assert_holds(&world.errand(&["usage"]).stdout, "out of quota");
    world.errand(&["usage", "--clear-quota", "claude_code"]).ok();
    assert_eq!(world.run("claude_code", json!("hi"), &[])["state"], "succeeded");
}

#[test]
fn one_models_quota_holds_back_that_model_also_as_the_default() {
    let world = World::new();
    let refusal = out_of_quota().to_string().replace("five_hour", "seven_day_opus");
    world.run(
        "claude_code",
        json!([{"spend": {"usd": 0.1}}, {"all": serde_json::from_str::<Value>(&refusal).unwrap()}]),
        &[],
    );
    for flags in [&[][..], &["--model", "opus"]] {
        assert_error(&world.run("claude_code", json!("hi"), flags), "quota_exhausted");
    }
    assert_eq!(world.records().len(), 1);
    assert_eq!(world.run("claude_code", json!("hi"), &["--model", "sonnet"])["state"], "succeeded");
}

#[test]
fn a_route_passes_over_what_cannot_run_and_lists_the_attempts() {
    let world = World::new();
    let logged_out = fake_options(&[("hello", json!({"account": {"tokenSource": "none"}}))]);
    world.configure(&format!(
        "default_provider = 'r'\n[routes.r]\nproviders = ['opencode', 'copilot', 'away', 'claude_code', 'fake']\n\
         [providers.opencode]\nenabled = true\n[providers.away]\nextends = 'claude_code'\naccount = 'away'\n{logged_out}\n{}",
        copilot("daily_cap = { credits = 0 }")
    ));
    let attempts = |result: &Value| {
        result["attempts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|attempt| attempt["error"]["code"].clone())
            .collect::<Vec<_>>()
    };
    let script = json!(
        [&out_of_quota().as_array().unwrap()[..2], &[json!({"say": "from fake"}), json!({"end": {"is_error": true}})]]
            .concat()
    );
    for launches in [3, 5] {
        let result = world.json(&["run", &script.to_string()]);
        assert_eq!((&result["provider"], &result["output"]), (&json!("fake"), &json!("from fake")), "{result}");
        assert_eq!(attempts(&result), ["not_installed", "budget_exhausted", "not_logged_in", "quota_exhausted"]);
        assert_eq!(world.records().len(), launches);
    }
    assert_error(&world.run("away", json!("a named provider is never swapped"), &[]), "not_logged_in");

    world.configure("[routes.r]\nproviders = ['fake', 'demo']\n[routes.none]\nproviders = ['claude_code']");
    assert_error(&world.run("r", json!([{"exit": 1}]), &[]), "agent_crashed");
    assert_holds(&assert_error(&world.run("none", json!("hi"), &[]), "quota_exhausted"), "no provider of the route");
}

#[test]
fn reports_add_up_by_any_key_and_outlive_gc() {
    let world = World::new();
    world.configure(&copilot(""));
    world.run(
        "copilot",
        json!([{"spend": {"credits": 1.5}}, {"spend": {"credits": 2, "model": "=cmd|x"}}, {"say": "a"}]),
        &[],
    );
    world
        .mcp(&[])
        .call("subagent_claude_code", json!({"prompt": json!([{"spend": {"usd": 0.25}}, {"say": "a"}]).to_string()}));
    assert_eq!(world.json(&["gc", "--older-than", "0s"])["removed"], 2);

    let total = json!({"tasks": 2, "input_tokens": 300, "output_tokens": 30, "cached_tokens": null, "credits": 3.5, "usd": 0.25, "usd_is_estimate": true, "incomplete": false,
        "checked": 0, "checks_passed": 0, "changed": 0, "changes_applied": 0});
    for (by, keys) in [
        ("provider", json!(["claude_code", "copilot"])),
        ("model", json!(["=cmd|x", "opus", "small"])),
        ("project", json!([world.repo])),
        ("parent", json!(["cli", "test"])),
    ] {
        let report = world.json(&["usage", "--since", "1h", "--by", by]);
        assert_eq!(report["rows"].as_array().unwrap().iter().map(|row| row[by].clone()).collect::<Value>(), keys);
        assert_eq!(report["total"], total);
    }
    assert_eq!(world.mcp(&[]).call("router_status", json!({"since": "yesterday"}))["usage"]["total"], total);
    assert_eq!(
        world.errand(&["usage", "--since", "1h", "--by", "model", "--csv"]).stdout.lines().take(2).collect::<Vec<_>>(),
        [
            "model,tasks,input_tokens,output_tokens,cached_tokens,credits,usd,usd_is_estimate,incomplete,checked,checks_passed,changed,changes_applied",
            "'=cmd|x,1,100,10,,2.0,,false,false,0,0,0,0"
        ]
    );
    assert_error(&world.json(&["usage", "--since", "01/02/2026"]), "invalid_request");
}

#[test]
fn days_begin_in_the_users_time_zone() {
    let world = World::new();
    world.run("claude_code", json!([{"spend": {"usd": 1}}, {"say": "a"}]), &[]);
    let launched: jiff::Timestamp = "2026-03-01T23:30:00Z".parse().unwrap();
    let database = rusqlite::Connection::open(world.path("~/.local/state/errand/errand.db")).unwrap();
    database.execute("UPDATE ledger SET launched_at = ?", [launched.as_millisecond()]).unwrap();
    for (zone, day, other) in [("UTC", "2026-03-01", "2026-03-02"), ("JST-9", "2026-03-02", "2026-03-01")] {
        let on = |day| {
            finish(
                world.command(&["usage", "--json", "--by", "day", "--since", day, "--until", day]).env("TZ", zone),
                b"",
            )
            .json()
        };
        assert_eq!((&on(day)["rows"][0]["day"], &on(other)["rows"]), (&json!(day), &json!([])));
    }
    assert_eq!(world.json(&["usage"])["total"]["tasks"], 0);
}
