//! The tool definitions. Every parent pays for them in context, so they are short.

use rmcp::model::{MetaObject, Tool, ToolAnnotations};

use super::params::{ListParams, ReadParams, SendParams, StatusParams, SubagentParams, TaskParams, WaitParams};
use super::schema::InputSchema;
use crate::config::{Config, DEMO, InPlace};
use crate::parents::recognition::ALWAYS_LOAD;
use crate::router::{ProviderStatus, Router};
use crate::task::{Access, ApplyOptions, Caller, Request, Result};

pub const SUBAGENT_PREFIX: &str = "subagent_";

pub fn list(router: &Router, caller: &Caller) -> Result<Vec<Tool>> {
    let mut providers = router.providers()?;
    providers.retain(|provider| provider.installed);
    let may_write = providers.iter().any(|provider| provider.max_access == Access::Write);
    let mut tools: Vec<Tool> = providers.iter().map(|provider| subagent(provider, caller)).collect();
    tools.extend([
        tool(
            "task_start",
            "Start a task and return its id at once; collect it with task_wait. It outlives this session.",
            start_schema(&providers, &*router.config()?, caller, may_write),
            delegating(may_write),
        ),
        always_loaded(tool(
            "task_wait",
            "Wait for tasks to end and return their results. Call again while any is running.",
            InputSchema::of::<WaitParams>(),
            reading(),
        )),
        tool(
            "task_read",
            "Read a page of a task's answer, diff, events or conversation history.",
            InputSchema::of::<ReadParams>(),
            reading(),
        ),
        tool(
            "task_send",
            "Steer a running task, or answer its question (request_id).",
            InputSchema::of::<SendParams>(),
            reading().read_only(false).destructive(false),
        ),
        tool(
            "task_cancel",
            "Stop a task. Its answer so far is kept.",
            InputSchema::of::<TaskParams>(),
            reading().read_only(false).destructive(false).idempotent(true),
        ),
        tool(
            "task_apply",
            "Bring a write task's changes into the user's files: all or paths, or none on a conflict.",
            InputSchema::of::<TaskParams>().and::<ApplyOptions>(),
            reading().read_only(false).destructive(true),
        ),
        tool("task_list", "List your project's tasks, newest first.", InputSchema::of::<ListParams>(), reading()),
        tool(
            "router_status",
            "Providers, spend, and what budget and quota remain. Calls no model.",
            InputSchema::of::<StatusParams>(),
            reading(),
        ),
    ]);
    Ok(tools)
}

/// An option that nothing here can use is left out.
fn start_schema(providers: &[ProviderStatus], config: &Config, caller: &Caller, may_write: bool) -> InputSchema {
    let mut schema = InputSchema::of::<Request>();
    let names = providers.iter().map(|provider| &provider.name).chain(config.general.routes.keys());
    schema.property("provider").choices = Some(names.cloned().collect());
    schema.describe("cwd", describe_cwd(caller));
    schema.add_text("thread_id", "From task_list: import and continue it");
    // A model can neither turn approvals on nor raise a cap.
    schema.remove(&["approvals"]);
    schema.describe("cap", "Lowers the spending cap");
    if may_write {
        schema.describe("access", "write edits a copy of cwd");
    } else {
        schema.property("access").choices = Some(vec![Access::None.to_string(), Access::Read.to_string()]);
        schema.remove(&["ref", "blank", "check"]);
    }
    if !may_write || config.general.in_place == InPlace::Never {
        schema.remove(&["in_place"]);
    }
    let enabled = || config.providers.iter().filter(|provider| provider.enabled);
    if enabled().all(|provider| provider.network.is_off()) {
        schema.remove(&["network"]);
    }
    // Where the config allows it, it is on already.
    schema.remove(&["web"]);
    if !providers.iter().any(|provider| provider.takes_preset) {
        schema.remove(&["preset"]);
    }
    schema
}

fn subagent(provider: &ProviderStatus, caller: &Caller) -> Tool {
    let ProviderStatus { name, description, default_access, .. } = provider;
    let who = if description.is_empty() { name } else { description };
    let may = match default_access {
        Access::None => "It has no tools: put all it needs in the prompt.",
        Access::Read => "It can read cwd, and changes nothing.",
        Access::Write => "It can edit a copy of cwd.",
    };
    let mut schema = InputSchema::of::<SubagentParams>();
    schema.describe("cwd", describe_cwd(caller));
    if caller.workspace.is_none() && *default_access > Access::None {
        schema.required.push("cwd".into());
    }
    let summary = if name == DEMO { format!("{who}.") } else { format!("Delegate a task to {who}. {may}") };
    let tool =
        tool(&format!("{SUBAGENT_PREFIX}{name}"), &summary, schema, delegating(*default_access == Access::Write));
    if name == DEMO { tool } else { always_loaded(tool) }
}

fn always_loaded(tool: Tool) -> Tool {
    tool.with_meta(MetaObject([(ALWAYS_LOAD.into(), true.into())].into_iter().collect()))
}

fn tool(name: &str, description: &str, schema: InputSchema, annotations: ToolAnnotations) -> Tool {
    Tool::new(name.to_owned(), description.to_owned(), schema.into_json()).with_annotations(annotations)
}

/// `readOnlyHint` is also what makes parents run calls in parallel.
fn delegating(may_write: bool) -> ToolAnnotations {
    let annotations = ToolAnnotations::new().read_only(!may_write);
    if may_write { annotations.destructive(false) } else { annotations }
}

fn reading() -> ToolAnnotations {
    ToolAnnotations::new().read_only(true).open_world(false)
}

fn describe_cwd(caller: &Caller) -> &'static str {
    if caller.workspace.is_some() {
        "Default: your workspace"
    } else {
        "Absolute path of your session's working directory. Always pass it"
    }
}
