//! The tool definitions. Every parent pays for them in context, so they are short.

use rmcp::model::{MetaObject, Tool, ToolAnnotations};

use super::params::{
    BranchParams, ListParams, ReadParams, SendParams, StatusParams, SubagentParams, TaskParams, WaitParams,
};
use super::schema::InputSchema;
use crate::config::{Config, DEMO, InPlace};
use crate::parents::recognition::ALWAYS_LOAD;
use crate::router::{ProviderStatus, Router};
use crate::task::{Access, ApplyOptions, Caller, Request, Result, ReviewRequest, Role};

pub const SUBAGENT_PREFIX: &str = "subagent_";
const ROLE_NAMES_BYTES: usize = 200;
/// For all definitions together, as JSON.
const MOST_BYTES: usize = 10_000;
/// Each provider's tool repeats these options. Where the tools would be too long, they go unlisted in this order, and
/// the wording is cut. A call may still give them.
const DISPENSABLE_OPTIONS: &[&str] = &["description", "effort", "run_in_background", "diff", "role", "model"];

/// What the tools depend on. An option that nothing here can use is left out.
struct Offer<'a> {
    providers: Vec<ProviderStatus>,
    config: &'a Config,
    caller: &'a Caller,
    role_names: Option<String>,
}

pub fn list(router: &Router, caller: &Caller) -> Result<Vec<Tool>> {
    let mut providers = router.providers()?;
    providers.retain(|provider| provider.installed);
    // A parent would take it for an agent.
    if providers.iter().any(|provider| provider.name != DEMO) {
        providers.retain(|provider| provider.name != DEMO);
    }
    let offer = Offer { providers, config: &*router.config()?, caller, role_names: role_names(&router.roles()?) };
    let common = common_tools(&offer);
    let mut tools = Vec::new();
    for count in 0..=DISPENSABLE_OPTIONS.len() {
        let subagents = offer.providers.iter().map(|provider| offer.subagent(provider, &DISPENSABLE_OPTIONS[..count]));
        tools = subagents.chain(common.iter().cloned()).collect();
        if serde_json::to_vec(&tools).is_ok_and(|json| json.len() <= MOST_BYTES) {
            break;
        }
    }
    Ok(tools)
}

/// Those that are there once, however many providers there are.
fn common_tools(offer: &Offer) -> Vec<Tool> {
    let mut apply = InputSchema::of::<TaskParams>().and::<ApplyOptions>();
    apply.undescribe(&["merge", "cwd", "branch"]);
    vec![
        always_loaded(tool(
            "review",
            "Have other agents review the branch and uncommitted work. Returns their merged findings.",
            offer.review_schema(),
            delegating(false),
        )),
        tool(
            "task_start",
            "Start a task and return its id at once, for task_wait.",
            offer.start_schema(),
            delegating(offer.may_write()),
        ),
        always_loaded(tool(
            "task_wait",
            "Wait for tasks' results. Call again while any is running.",
            InputSchema::of::<WaitParams>(),
            reading(),
        )),
        tool("task_read", "Read a page of a task.", InputSchema::of::<ReadParams>(), reading()),
        tool(
            "task_send",
            "Steer a running task, or answer its question (request_id).",
            InputSchema::of::<SendParams>(),
            harmless(),
        ),
        tool("task_cancel", "Stop a task.", InputSchema::of::<TaskParams>(), harmless().idempotent(true)),
        always_loaded(tool(
            "task_apply",
            "Bring a write task's changes into the user's files.",
            apply,
            harmless().destructive(true),
        )),
        tool(
            "task_branch",
            "Put a write task's changes on a new git branch.",
            InputSchema::of::<BranchParams>(),
            harmless(),
        ),
        tool("task_list", "List your project's tasks.", InputSchema::of::<ListParams>(), reading()),
        tool(
            "router_status",
            "Providers, roles, pass rates and budgets.",
            InputSchema::of::<StatusParams>(),
            reading(),
        ),
    ]
}

/// As many as have room. `None` if there is no role.
pub fn role_names(roles: &[Role]) -> Option<String> {
    let names = roles.iter().map(|role| role.name.as_str()).collect::<Vec<_>>().join(", ");
    match crate::task::text::cut(&names, ROLE_NAMES_BYTES) {
        "" => None,
        all if all.len() == names.len() => Some(names),
        start => Some(format!("{}, and more in router_status", start.rsplit_once(", ").map_or("", |(whole, _)| whole))),
    }
}

impl Offer<'_> {
    fn may_write(&self) -> bool {
        self.providers.iter().any(|provider| provider.max_access == Access::Write)
    }

    fn provider_names(&self) -> Vec<String> {
        let providers = self.providers.iter().map(|provider| &provider.name);
        providers.chain(self.config.general.routes.keys()).cloned().collect()
    }

    /// Leaves out `role` if there is none, and asks for `cwd` if the caller has no workspace.
    fn fit_to_caller(&self, schema: &mut InputSchema, needs_directory: bool) {
        if self.role_names.is_none() {
            schema.remove(&["role"]);
        }
        if self.caller.workspace.is_none() {
            schema.describe("cwd", "Absolute");
            schema.required.extend(needs_directory.then(|| "cwd".into()));
        }
    }

    fn start_schema(&self) -> InputSchema {
        let mut schema = InputSchema::of::<Request>();
        schema.property("provider").choices = Some(self.provider_names());
        self.fit_to_caller(&mut schema, false);
        schema.add_text("thread_id", "From task_list");
        // A model can neither turn approvals on nor raise a cap. Where the config allows `web`, it is on already.
        schema.remove(&["approvals", "web"]);
        schema.undescribe(&["prompt", "preset", "add_dir", "output_schema", "check", "diff"]);
        schema.describe("cap", "Lowers the cap");
        if !self.may_write() {
            schema.property("access").choices = Some(vec![Access::None.to_string(), Access::Read.to_string()]);
            schema.remove(&["ref", "blank", "check", "check_retries"]);
        }
        if !self.may_write() || self.config.general.in_place == InPlace::Never {
            schema.remove(&["in_place"]);
        }
        if self.config.providers.iter().all(|provider| !provider.enabled || provider.network.is_off()) {
            schema.remove(&["network"]);
        }
        if !self.providers.iter().any(|provider| provider.takes_preset) {
            schema.remove(&["preset"]);
        }
        schema
    }

    fn review_schema(&self) -> InputSchema {
        let mut schema = InputSchema::of::<ReviewRequest>();
        schema.remove(&["model", "effort", "add_dir", "network", "timeout", "cap", "id"]);
        schema.undescribe(&["focus"]);
        schema.describe("providers", "Each as in subagent_NAME: NAME or NAME:MODEL");
        self.fit_to_caller(&mut schema, true);
        // Once, in a tool that every parent has loaded.
        if let Some(names) = &self.role_names {
            schema.describe("role", &format!("In any tool, one of: {names}"));
        }
        schema
    }

    /// It counts as reading even with `write`, which goes to a copy.
    fn subagent(&self, provider: &ProviderStatus, unlisted: &[&str]) -> Tool {
        let ProviderStatus { name, description, default_access, max_access, .. } = provider;
        let who = if description.is_empty() { name } else { description };
        let mut schema = InputSchema::of::<SubagentParams>();
        self.fit_to_caller(&mut schema, *default_access > Access::None);
        let has_room = unlisted.is_empty();
        if !has_room {
            schema.undescribe(&["cwd", "diff"]);
        }
        schema.remove(unlisted);
        let may = match (max_access, provider.has_commands) {
            (Access::None, _) => "It has no tools: put all it needs in the prompt.",
            (Access::Read, true) => "It can read and run tests.",
            (Access::Read, false) => "It can read.",
            (Access::Write, true) if has_room => "It can run tests, and with write edit a copy until check passes.",
            (Access::Write, true) => "It can run tests, and with write edit a copy.",
            (Access::Write, false) => "It can read, and with write edit a copy.",
        };
        if *max_access < Access::Write {
            schema.remove(&["access"]);
        }
        if *max_access < Access::Write || !provider.has_commands {
            schema.remove(&["check"]);
        }
        let tool_name = format!("{SUBAGENT_PREFIX}{name}");
        if name == DEMO {
            return tool(&tool_name, &format!("{who}."), schema, delegating(false));
        }
        always_loaded(tool(&tool_name, &format!("Delegate to {who}. {may}"), schema, delegating(false)))
    }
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

fn harmless() -> ToolAnnotations {
    reading().read_only(false).destructive(false)
}
