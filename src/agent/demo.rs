//! The `demo` provider's agent: a real ACP agent that calls no model. It says what it was given and
//! asks for one permission, so that the wiring can be checked for free.

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, ContentBlock, ContentChunk, Implementation, InitializeRequest, InitializeResponse,
    NewSessionRequest, NewSessionResponse, PermissionOption, PermissionOptionKind, PromptRequest, PromptResponse,
    RequestPermissionOutcome, RequestPermissionRequest, ResumeSessionRequest, ResumeSessionResponse,
    SessionCapabilities, SessionNotification, SessionResumeCapabilities, SessionUpdate, StopReason, ToolCallUpdate,
    ToolCallUpdateFields, ToolKind, Usage,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{self as acp, Agent, ByteStreams, Client};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use crate::task::text::cut;

const SHOWN_BYTES: usize = 2000;
const COMMAND: &str = "touch demo.txt";

pub async fn serve() -> acp::Result<()> {
    Agent
        .v1()
        .on_receive_request(
            async |_: InitializeRequest, responder, _| {
                let info = Implementation::new("errand-demo", env!("CARGO_PKG_VERSION"));
                // It remembers nothing, but `errand acp` serves only agents that can keep a conversation.
                let sessions = SessionCapabilities::new().resume(SessionResumeCapabilities::new());
                let abilities = AgentCapabilities::new().session_capabilities(sessions);
                responder.respond(
                    InitializeResponse::new(ProtocolVersion::V1).agent_info(info).agent_capabilities(abilities),
                )
            },
            acp::on_receive_request!(),
        )
        .on_receive_request(
            async |_: NewSessionRequest, responder, _| {
                responder.respond(NewSessionResponse::new(crate::host::random_id()))
            },
            acp::on_receive_request!(),
        )
        .on_receive_request(
            async |_: ResumeSessionRequest, responder, _| responder.respond(ResumeSessionResponse::new()),
            acp::on_receive_request!(),
        )
        .on_receive_request(
            async |request: PromptRequest, responder: Responder<PromptResponse>, client: ConnectionTo<Client>| {
                client.clone().spawn(async move { responder.respond_with_result(answer(request, client).await) })
            },
            acp::on_receive_request!(),
        )
        .connect_to(ByteStreams::new(tokio::io::stdout().compat_write(), tokio::io::stdin().compat()))
        .await
}

async fn answer(request: PromptRequest, client: ConnectionTo<Client>) -> acp::Result<PromptResponse> {
    let call = ToolCallUpdateFields::new().kind(ToolKind::Execute).raw_input(serde_json::json!({"command": COMMAND}));
    let options = vec![
        PermissionOption::new("allow", "Allow", PermissionOptionKind::AllowOnce),
        PermissionOption::new("reject", "Reject", PermissionOptionKind::RejectOnce),
    ];
    let ask =
        RequestPermissionRequest::new(request.session_id.clone(), ToolCallUpdate::new("demo-call", call), options);
    let verdict = match client.send_request(ask).block_task().await?.outcome {
        RequestPermissionOutcome::Selected(choice) if &*choice.option_id.0 == "allow" => "allowed it. I did not run it",
        _ => "rejected it",
    };
    let texts = request
        .prompt
        .iter()
        .filter_map(|block| if let ContentBlock::Text(block) = block { Some(&*block.text) } else { None });
    let prompt: String = texts.collect();
    // The task comes last, after any notes and diff.
    let shown = match prompt.len().checked_sub(SHOWN_BYTES) {
        Some(rest) if rest > 0 => format!(
            "{}\n[…]\n{}",
            cut(&prompt, SHOWN_BYTES / 2),
            &prompt[prompt.ceil_char_boundary(rest + SHOWN_BYTES / 2)..]
        ),
        _ => prompt.clone(),
    };
    let names: Vec<String> = crate::host::environment().into_keys().collect();
    let report = format!(
        "This is errand's demo agent. It calls no model, so it cannot do the task.\n\n\
         I received this prompt ({} bytes):\n{}\n\n\
         My environment holds only: {}\n\n\
         I asked to run `{COMMAND}`, and errand {verdict}.",
        prompt.len(),
        shown.lines().map(|line| format!("> {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n"),
        names.join(", "),
    );
    let chunk = SessionUpdate::AgentMessageChunk(ContentChunk::new(report.into()));
    client.send_notification(SessionNotification::new(request.session_id, chunk))?;
    Ok(PromptResponse::new(StopReason::EndTurn).usage(Usage::new(0, 0, 0)))
}
