//! The ACP door: a provider or route as an ACP agent. One session is one kept conversation.

mod options;
mod prompt;
mod requests;
mod servers;
mod sessions;
mod turn;
mod updates;
mod wire;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use agent_client_protocol::v1::schema::ClientCapabilities;
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{self as acp, Agent, Client, UntypedMessage};
use serde::Deserialize;
use serde_json::{Value, json};
use serde_with::{DefaultOnError, serde_as};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::arrival_order::{ArrivalOrder, Ticket};
use super::json_rpc::Outbox;
use crate::host::lock;
use crate::policy::Model;
use crate::router::Router;
use crate::task::{Caller, Code, Error, Grants, Result, TaskOptions, text};
use wire::{Peer, parse};

/// The methods that read or change a session's options. A close is not among them, since nothing may delay a stop.
const IN_ORDER: [&str; 5] =
    ["session/set_config_option", "session/prompt", "session/fork", "session/load", "session/resume"];

/// What the user's command line says.
pub struct Setup {
    pub provider: Option<String>,
    /// Of a new session.
    pub options: TaskOptions,
    pub grants: Grants,
    pub cancel_on_disconnect: bool,
}

struct Door {
    router: Router,
    provider: String,
    setup: Setup,
    state: Mutex<ConnectionState>,
    order: ArrivalOrder,
    hung_up: CancellationToken,
}

#[derive(Default)]
struct ConnectionState {
    client: Option<String>,
    shows_forms: bool,
    /// By the id that the client uses.
    sessions: HashMap<String, Session>,
    /// For each session, the latest task whose updates were sent.
    streamed: HashMap<String, String>,
    /// By provider, from its first handshake that succeeded.
    models: HashMap<String, Vec<Model>>,
    work: JoinSet<()>,
}

/// A conversation that is open on this connection.
#[derive(Clone)]
struct Session {
    id: String,
    conversation: String,
    caller: Caller,
    /// Replaced by each cancel, so that it stops only the prompts that came before it.
    stop: CancellationToken,
}

/// The crate's own type drops the name of a client that gives no version.
#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClientHello {
    #[serde_as(as = "DefaultOnError")]
    client_info: Option<ClientName>,
    #[serde_as(as = "DefaultOnError")]
    client_capabilities: ClientCapabilities,
}

#[derive(Deserialize)]
struct ClientName {
    name: String,
}

/// The part of any request that names its session.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SessionParams {
    session_id: String,
}

pub async fn serve_stdio(router: Router, setup: Setup) -> Result<()> {
    let provider = router.conversations().provider_name(setup.provider.as_deref())?;
    let door = Arc::new(Door {
        router,
        provider,
        setup,
        state: Mutex::default(),
        order: ArrivalOrder::default(),
        hung_up: CancellationToken::new(),
    });
    let for_notices = door.clone();
    let for_requests = door.clone();
    let outbox = Outbox::new(tokio::io::stdout());
    let served = Agent
        .v1()
        .on_receive_notification(
            async move |notice: UntypedMessage, _| {
                if notice.method == "session/cancel" {
                    for_notices.cancel(&notice.params);
                }
                Ok(())
            },
            acp::on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: UntypedMessage, responder: Responder, connection: ConnectionTo<Client>| {
                // Looked up before the next message is read, which may cancel this one.
                let session = for_requests.session(&request.params);
                let ticket = for_requests.ticket(&request);
                let door = for_requests.clone();
                let peer = Peer(connection);
                for_requests.spawn(async move { door.dispatch(request, session, ticket, &peer, responder).await });
                Ok(())
            },
            acp::on_receive_request!(),
        )
        .connect_to(wire::stdio(outbox.clone()))
        .await;
    door.hung_up.cancel();
    let work = std::mem::take(&mut door.state().work);
    work.join_all().await;
    outbox.until_unwritten_is_at_most(0).await;
    served.map_err(|cause| {
        Error::invalid(format!("the connection failed: {cause}"), "`errand acp` is for an ACP client to run.")
    })
}

impl Door {
    async fn dispatch(
        &self,
        UntypedMessage { method, params }: UntypedMessage,
        session: Result<Session>,
        ticket: Option<Ticket>,
        peer: &Peer,
        responder: Responder,
    ) -> acp::Result<()> {
        if let Some(ticket) = &ticket {
            ticket.until_first().await;
        }
        let reply = match method.as_str() {
            "session/load" => return self.load(params, ticket, peer, responder).await,
            "session/prompt" => {
                let cancellation = responder.cancellation();
                let reply = self.prompt(session, params, ticket, peer, cancellation.cancelled()).await;
                return responder.respond_with_result(reply);
            }
            "initialize" => parse(params).map(|hello| self.initialize(hello)),
            "session/new" => self.create(params).await,
            "session/resume" => self.resume(params).await,
            "session/fork" => self.fork(params).await,
            "session/list" => self.list(params).await,
            "session/close" => self.close(session).await,
            "session/set_config_option" => async { self.set_option(&session?, parse(params)?).await }.await,
            "_errand/models" => self.models(&self.provider).await.map(|models| json!({"models": models})),
            _ => return responder.respond_with_error(acp::Error::method_not_found()),
        };
        responder.respond_with_result(reply.map_err(|error| wire::failure(error, None)))
    }

    fn initialize(&self, hello: ClientHello) -> Value {
        self.state().client = hello.client_info.map(|client| client.name);
        self.state().shows_forms = hello.client_capabilities.elicitation.is_some_and(|modes| modes.form.is_some());
        json!({
            "protocolVersion": 1,
            "agentInfo": {"name": "errand", "title": format!("{} through errand", self.provider), "version": env!("CARGO_PKG_VERSION")},
            "agentCapabilities": {
                "loadSession": true,
                "promptCapabilities": {"image": true, "embeddedContext": true},
                "sessionCapabilities": {"list": {}, "resume": {}, "fork": {}, "close": {}},
            },
            "authMethods": [],
            "_meta": wire::meta(json!({"limits": prompt::limits()})),
        })
    }

    /// Not a person: a client may be another agent, so it stays within the config and the command line's grants.
    fn caller(&self, cwd: &Path) -> Caller {
        let mut caller = Caller::model(self.state().client.as_deref().unwrap_or("acp"));
        caller.workspace = cwd.is_absolute().then(|| cwd.to_owned());
        caller.grants = self.setup.grants.clone();
        caller
    }

    fn ticket(&self, request: &UntypedMessage) -> Option<Ticket> {
        if !IN_ORDER.contains(&request.method.as_str()) {
            return None;
        }
        let params = SessionParams::deserialize(&request.params).ok()?;
        Some(self.order.ticket(&params.session_id))
    }

    fn session(&self, params: &Value) -> Result<Session> {
        let id = SessionParams::deserialize(params).unwrap_or_default().session_id;
        self.state().sessions.get(&id).cloned().ok_or_else(|| {
            Error::new(Code::NotFound, format!("session `{}` is not open", text::label(&id)))
                .hint("Open it with session/load or session/resume first.")
        })
    }

    /// Stops the session's prompts, and a turn that began before it was resumed.
    fn cancel(self: &Arc<Self>, params: &Value) {
        let Ok(session) = self.session(params) else { return };
        session.stop.cancel();
        self.state().sessions.entry(session.id).and_modify(|open| open.stop = CancellationToken::new());
        if let Ok(Some(task)) = self.router.conversations().running_turn(&session.conversation) {
            let door = self.clone();
            self.spawn(async move { door.router.cancel(task).await });
        }
    }

    async fn models(&self, provider: &str) -> Result<Vec<Model>> {
        if let Some(models) = self.state().models.get(provider) {
            return Ok(models.clone());
        }
        let models = self.router.models(provider).await?;
        self.state().models.insert(provider.into(), models.clone());
        Ok(models)
    }

    /// Work is seen through before the door exits, so that a cancel counts even if a hang-up follows at once.
    fn spawn<T>(&self, work: impl Future<Output = T> + Send + 'static) {
        let mut state = self.state();
        while state.work.try_join_next().is_some() {}
        state.work.spawn(async { drop(work.await) });
    }

    fn state(&self) -> MutexGuard<'_, ConnectionState> {
        lock(&self.state)
    }
}
