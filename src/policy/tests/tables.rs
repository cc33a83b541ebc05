//! What policy decides, as tables of inputs and outcomes.

use std::path::Path;

use serde_json::{Value, json};

use crate::agent;
use crate::config::Config;
use crate::host::locate::Program;
use crate::policy::conversation::{self, Inheritance};
use crate::policy::failover::Failover;
use crate::policy::spec::{Candidate, TaskPlace, TaskSpec, TaskThread, WorkspaceStart};
use crate::policy::{Facts, Plan, check_options, choose, workspace_plan};
use crate::task::{Access, Caller, Code, Error, Result, TaskOptions};

fn config(toml: &str) -> Config {
    Config::parse(Path::new("/config.toml"), toml.into()).unwrap()
}

fn options(fields: Value) -> TaskOptions {
    TaskOptions { cwd: Some("/work".into()), ..serde_json::from_value(fields).unwrap() }
}

fn caller(who: &str) -> Caller {
    let mut caller = match who {
        "person" => Caller::person(who),
        "shell" => Caller::agents_shell(who),
        _ => Caller::model(who),
    };
    if who == "reader" {
        caller.access = Some(Access::Read);
    }
    caller
}

/// All of policy's steps for one provider, on a machine where it is installed.
fn plan(config: &Config, provider: &str, caller: &Caller, options: TaskOptions) -> Result<Plan> {
    check_options(&options)?;
    let provider = choose(Some(provider), config, |_| true)?.providers[0];
    let candidate = Candidate::new(provider, agent::capabilities(provider), None, &options, caller)?;
    let spec = TaskSpec {
        provider: None,
        candidates: vec![candidate.clone()],
        is_route: false,
        prompt: Some("Hello".into()),
        spelled_directory: None,
        place: TaskPlace::Fresh(WorkspaceStart::of(&options)?),
        options,
        thread: TaskThread::OneShot { replay: Vec::new() },
        images: Vec::new(),
    };
    workspace_plan::check_options(&spec, &candidate, caller, config)?;
    let facts = Facts {
        ambient: &Default::default(),
        program: Some(Program { path: "/agent".into(), search_path: String::new() }),
        shell: Default::default(),
        confinement: Default::default(),
        setup: Default::default(),
        directory: spec.directory(),
        workspace_plan: None,
        notes: &Default::default(),
        diff: None,
    };
    crate::policy::plan(&spec, &candidate, caller, config, facts)
}

#[test]
fn a_request_gets_its_access_deadline_and_cap_or_is_refused() {
    let reads_only = "providers.claude_code.max_access = 'read'";
    let asks = "providers.claude_code.approvals = 'ask'";
    for (toml, provider, who, asked, outcome) in [
        ("", "claude_code", "model", json!({}), "read 30m usd=5"),
        ("", "claude_code", "model", json!({"access": "write"}), "write 1h usd=5"),
        ("", "claude_code", "reader", json!({"access": "write"}), "access_not_allowed"),
        ("providers.claude_code.default_access = 'write'", "claude_code", "reader", json!({}), "read 30m usd=5"),
        (reads_only, "claude_code", "person", json!({"access": "write"}), "access_not_allowed"),
        ("", "claude_code", "model", json!({"timeout": "5m"}), "read 5m usd=5"),
        ("", "claude_code", "model", json!({"timeout": "2h"}), "invalid_request"),
        ("", "claude_code", "shell", json!({"timeout": "2h"}), "read 2h usd=5"),
        ("", "claude_code", "person", json!({"timeout": "0s"}), "invalid_request"),
        ("", "claude_code", "model", json!({"cap": {"usd": 1}}), "read 30m usd=1"),
        ("", "claude_code", "person", json!({"cap": {"usd": 9}}), "read 30m usd=9"),
        ("", "claude_code", "model", json!({"cap": {"usd": 9}}), "invalid_request"),
        ("", "claude_code", "shell", json!({"cap": {"usd": 9}}), "invalid_request"),
        ("", "claude_code", "person", json!({"approvals": "ask"}), "read 30m usd=5 asks"),
        ("", "claude_code", "model", json!({"approvals": "ask"}), "access_not_allowed"),
        (asks, "claude_code", "model", json!({}), "read 30m usd=5 asks"),
        (asks, "claude_code", "model", json!({"access": "none"}), "none 30m usd=5"),
        ("", "dsh", "person", json!({"approvals": "ask"}), "unsupported"),
        ("", "claude_code", "person", json!({"effort": "heroic"}), "invalid_request"),
        ("", "claude_code", "person", json!({"model": "--help"}), "invalid_request"),
        ("", "claude_code", "person", json!({"check": "true"}), "invalid_request"),
        ("", "claude_code", "person", json!({"access": "write", "blank": true, "ref": "HEAD"}), "invalid_request"),
        ("", "claude_code", "model", json!({"access": "write", "in_place": true}), "access_not_allowed"),
        ("", "claude_code", "person", json!({"preset": "terse"}), "unsupported"),
        ("", "nobody", "person", json!({}), "unknown_provider"),
    ] {
        let decided = match plan(&config(toml), provider, &caller(who), options(asked.clone())) {
            Err(error) => error.code.to_string(),
            Ok(Plan { turn, timeout, terms, .. }) => {
                let caps: String =
                    terms.cap.iter().map(|(unit, count)| format!(" {unit}={}", unit.to_amount(count))).collect();
                let asks = if turn.approval_timeout.is_some() { " asks" } else { "" };
                format!("{} {timeout}{caps}{asks}", turn.access)
            }
        };
        assert_eq!(decided, outcome, "{who} asks {provider} for {asked} under `{toml}`");
    }
}

#[test]
fn a_follow_up_inherits_what_it_leaves_out_and_never_more_access() {
    let config = config("");
    let earlier = Inheritance {
        provider: "codex".into(),
        cwd: Some("/work".into()),
        options: options(json!({"access": "write", "model": "big", "effort": "high", "timeout": "5m"})),
        workspace: None,
    };
    for (who, asked, inherited) in [
        ("person", json!({}), json!(["write", "big", "high"])),
        ("reader", json!({}), json!(["read", "big", "high"])),
        ("person", json!({"access": "none"}), json!(["none", "big", "high"])),
        ("person", json!({"model": "big"}), json!(["write", "big", "high"])),
        ("person", json!({"model": "small"}), json!(["write", "small", null])),
        ("person", json!({"effort": "low"}), json!(["write", "big", "low"])),
    ] {
        let provider = config.provider("codex").unwrap();
        let got = conversation::inherit(None, options(asked.clone()), &earlier, &caller(who), provider).unwrap();
        assert_eq!(json!([got.access, got.model, got.effort]), inherited, "{who}: {asked}");
        assert_eq!(got.timeout, None);
    }
}

#[test]
fn a_route_passes_over_only_a_provider_that_cannot_run() {
    use Code::{ApiKeyNotAllowed, BudgetExhausted, InvalidRequest, NotInstalled, NotLoggedIn};
    for (is_route, outcomes, usable) in [
        (true, &[Some(NotInstalled), None, None][..], Ok(vec![1, 2])),
        (true, &[Some(NotLoggedIn), Some(BudgetExhausted)], Err(BudgetExhausted)),
        (true, &[None, Some(InvalidRequest)], Err(InvalidRequest)),
        (true, &[Some(ApiKeyNotAllowed), None], Err(ApiKeyNotAllowed)),
        (true, &[None, Some(ApiKeyNotAllowed), None], Ok(vec![0])),
        (false, &[Some(NotInstalled), None], Err(NotInstalled)),
    ] {
        let outcome =
            |(at, code): (usize, &Option<Code>)| ("provider", code.map_or(Ok(at), |code| Err(Error::new(code, ""))));
        let kept = Failover::new(is_route).keep_usable(outcomes.iter().enumerate().map(outcome));
        assert_eq!(kept.map_err(|error| error.code), usable, "{outcomes:?}");
    }
}
