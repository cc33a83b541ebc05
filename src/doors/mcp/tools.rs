//! The tool definitions. Every parent pays for them in context, so they are short; and every parent
//! must accept them, so they are plain objects with no combinators or type arrays.

use rmcp::model::{MetaObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

use crate::config::{Config, DEMO, InPlace};
use crate::router::{ProviderStatus, Router};
use crate::task::{Access, Caller, Request, Result};

pub const SUBAGENT_PREFIX: &str = "subagent_";

pub fn list(router: &Router, caller: &Caller) -> Result<Vec<Tool>> {
    let providers: Vec<ProviderStatus> =
        router.providers()?.into_iter().filter(|provider| provider.installed).collect();
    let may_write = providers.iter().any(|provider| provider.max_access == Access::Write);
    let task_id = || json!({"task_id": {"type": "string"}});
    let mut tools: Vec<Tool> = providers.iter().map(|provider| subagent(provider, caller)).collect();
    tools.extend([
        tool(
            "task_start",
            "Start a task and return its id at once; collect it with task_wait. It outlives this session.",
            start_properties(&providers, &*router.config()?, caller, may_write),
            &["prompt"],
            delegating(may_write),
        ),
        always_loaded(tool(
            "task_wait",
            "Wait for tasks to end and return their results. Call again while any is running.",
            json!({
                "task_ids": {"type": "array", "items": {"type": "string"}},
                "any": {"type": "boolean", "description": "Return when the first has ended"},
                "timeout": text("At most this long, such as 0s"),
                "cursor": {"type": "integer", "description": "Also return events after this, as soon as there are any. Start at 0"},
            }),
            &["task_ids"],
            reading(),
        )),
        tool(
            "task_read",
            "Read a page of a task's answer, diff, events or conversation history.",
            json!({
                "task_id": {"type": "string"},
                "part": {"type": "string", "enum": ["answer", "diff", "events", "history"]},
                "offset": {"type": "integer", "description": "The last page's next_offset"},
            }),
            &["task_id"],
            reading(),
        ),
        tool(
            "task_send",
            "Steer a running task, or answer its question (request_id).",
            json!({
                "task_id": {"type": "string"},
                "message": {"type": "string"},
                "request_id": {"type": "string"},
                "interrupt": {"type": "boolean"},
            }),
            &["task_id", "message"],
            reading().read_only(false).destructive(false),
        ),
        tool("task_cancel", "Stop a task. Its answer so far is kept.", task_id(), &["task_id"], reading().read_only(false).destructive(false).idempotent(true)),
        tool(
            "task_apply",
            "Bring a write task's changes into the user's files: all, or none on a conflict.",
            json!({"task_id": {"type": "string"}, "check": {"type": "boolean", "description": "Only test it"}}),
            &["task_id"],
            reading().read_only(false).destructive(true),
        ),
        tool(
            "task_list",
            "List tasks of all sessions, newest first.",
            json!({
                "state": text("Such as running or failed"),
                "provider": {"type": "string"},
                "search": {"type": "string"},
                "before": text("A task id, for older ones"),
                "limit": {"type": "integer"},
                "threads_in": text("A directory: list provider's own threads there instead"),
            }),
            &[],
            reading(),
        ),
        tool(
            "router_status",
            "Providers, spend, and what budget and quota remain. Calls no model.",
            json!({
                "provider": text("Also check this one's login, list its models and show its dry run"),
                "cwd": {"type": "string"},
                "since": text("Such as 7d or 2026-03-01. Default: today"),
                "until": {"type": "string"},
                "by": {"type": "string", "enum": ["day", "provider", "model", "project", "parent"]},
            }),
            &[],
            reading(),
        ),
    ]);
    Ok(tools)
}

/// An option that nothing here can use is left out.
fn start_properties(providers: &[ProviderStatus], config: &Config, caller: &Caller, may_write: bool) -> Value {
    let names: Vec<&String> =
        providers.iter().map(|provider| &provider.name).chain(config.general.routes.keys()).collect();
    let mut properties = super::schema::plain_properties::<Request>();
    properties["provider"]["enum"] = json!(names);
    properties["cwd"] = cwd(caller);
    properties["thread_id"] = text("From task_list: import and continue it");
    // A model can neither turn approvals on nor raise a cap.
    let mut unusable = vec!["approvals"];
    properties["cap"]["description"] = "Lowers the spending cap".into();
    if may_write {
        properties["access"]["description"] = "write edits a copy of cwd".into();
    } else {
        properties["access"]["enum"] = json!([Access::None, Access::Read]);
        unusable.extend(["ref", "blank", "check"]);
    }
    if !may_write || config.general.in_place == InPlace::Never {
        unusable.push("in_place");
    }
    if !providers.iter().any(|provider| provider.takes_preset) {
        unusable.push("preset");
    }
    if let Value::Object(properties) = &mut properties {
        properties.retain(|name, _| !unusable.contains(&name.as_str()));
    }
    properties
}

fn subagent(provider: &ProviderStatus, caller: &Caller) -> Tool {
    let ProviderStatus { name, description, default_access, .. } = provider;
    let who = if description.is_empty() { name } else { description };
    let may = match default_access {
        Access::None => "It has no tools: put all it needs in the prompt.",
        Access::Read => "It can read cwd, and changes nothing.",
        Access::Write => "It can edit a copy of cwd.",
    };
    let properties = json!({
        "prompt": prompt(),
        "description": {"type": "string"},
        "cwd": cwd(caller),
        "model": {"type": "string"},
        "diff": diff(),
        "run_in_background": {"type": "boolean"},
    });
    let needs_cwd = caller.workspace.is_none() && *default_access > Access::None;
    let required = if needs_cwd { &["prompt", "cwd"][..] } else { &["prompt"] };
    let summary = if name == DEMO { format!("{who}.") } else { format!("Delegate a task to {who}. {may}") };
    let tool = tool(
        &format!("{SUBAGENT_PREFIX}{name}"),
        &summary,
        properties,
        required,
        delegating(*default_access == Access::Write),
    );
    if name == DEMO { tool } else { always_loaded(tool) }
}

/// Claude Code would otherwise hide it behind a tool search.
fn always_loaded(tool: Tool) -> Tool {
    tool.with_meta(MetaObject([("anthropic/alwaysLoad".into(), true.into())].into_iter().collect()))
}

fn tool(name: &str, description: &str, properties: Value, required: &[&str], annotations: ToolAnnotations) -> Tool {
    let mut schema = rmcp::model::object(json!({"type": "object", "properties": properties}));
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
    Tool::new(name.to_owned(), description.to_owned(), schema).with_annotations(annotations)
}

/// `readOnlyHint` is also what makes parents run calls in parallel.
fn delegating(may_write: bool) -> ToolAnnotations {
    let annotations = ToolAnnotations::new().read_only(!may_write);
    if may_write { annotations.destructive(false) } else { annotations }
}

fn reading() -> ToolAnnotations {
    ToolAnnotations::new().read_only(true).open_world(false)
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn prompt() -> Value {
    text("The whole task; it sees nothing else")
}

fn diff() -> Value {
    text("Attach git diff against this, e.g. HEAD")
}

fn cwd(caller: &Caller) -> Value {
    text(if caller.workspace.is_some() {
        "Default: your workspace"
    } else {
        "Absolute path of your session's working directory. Always pass it"
    })
}
