//! Runs a prompt as a task, and streams it to its end.

use std::pin::pin;

use agent_client_protocol as acp;
use futures::FutureExt;
use serde_json::{Value, json};

use super::requests::Requests;
use super::updates::Updates;
use super::wire::{ErrandMeta, Peer, failure, meta};
use super::{Door, Session, prompt};
use crate::doors::arrival_order::Ticket;
use crate::router::Part;
use crate::task::limits::{ANSWER_BYTES, HTTP_PAGE_BYTES};
use crate::task::{Code, Error, Reply, Result, Spend, State, Task, TaskResult};

impl Door {
    pub(super) async fn prompt(
        &self,
        session: Result<Session>,
        params: Value,
        ticket: Option<Ticket>,
        peer: &Peer,
        withdrawn: impl Future<Output = ()>,
    ) -> acp::Result<Value> {
        let start = async {
            let session = session?;
            let conversation = self.router.conversations().find(&session.conversation)?;
            let mut caller = session.caller.clone();
            caller.depth = ErrandMeta::of(&params)?.depth.unwrap_or(0);
            let task = self.router.start_turn(&conversation, prompt::request(params)?, &caller).await?;
            Ok((session, task))
        };
        let (session, task) = start.await.map_err(|error| failure(error, None))?;
        // The turn has its options, so later requests may change them.
        drop(ticket);
        let result =
            self.stream(&session, &task, peer, withdrawn).await.map_err(|error| failure(error, Some(&task)))?;
        let stop_reason = match &result.error {
            None => "end_turn",
            Some(error) if error.code == Code::Cancelled => "cancelled",
            Some(error) => return Err(failure(error.clone(), Some(&task))),
        };
        let mut response =
            json!({"stopReason": stop_reason, "_meta": meta(json!({"taskId": task.id, "result": result}))});
        if let Spend { input_tokens: Some(input), output_tokens: Some(output), cached_tokens, .. } = result.usage.spend
        {
            response["usage"] = json!({
                "inputTokens": input,
                "outputTokens": output,
                "totalTokens": input.saturating_add(output),
                "cachedReadTokens": cached_tokens,
            });
        }
        Ok(response)
    }

    /// Streams a turn that no prompt of this connection waits for, so a failure is told in words.
    pub(super) async fn rejoin(&self, session: &Session, task: Task, peer: &Peer) {
        let ended = self.stream(session, &task, peer, std::future::pending()).await;
        let error = match ended {
            Ok(result) => result.error,
            Err(error) => Some(error),
        };
        if let Some(error) = error {
            Updates::new(peer, &session.id, Some(&task)).notice(&failure(error, None).message);
        }
    }

    async fn stream(
        &self,
        session: &Session,
        task: &Task,
        peer: &Peer,
        withdrawn: impl Future<Output = ()>,
    ) -> Result<TaskResult> {
        self.state().streamed.insert(session.id.clone(), task.id.clone());
        let records = self.router.records();
        let mut following = records.follow(std::slice::from_ref(task))?;
        let mut updates = Updates::new(peer, &session.id, Some(task));
        let mut cursor = 0;
        let mut requests = Requests::new(peer, &session.id, self.state().shows_forms);
        let cancel = async {
            tokio::select! {
                () = session.stop.cancelled() => {}
                () = withdrawn => {}
            }
            self.router.cancel(task.clone()).await
        };
        let mut cancel = pin!(cancel.fuse());
        loop {
            let events = records.events(&following.tasks, cursor, HTTP_PAGE_BYTES)?;
            if let Some(last) = events.last() {
                cursor = last.cursor;
                events.into_iter().for_each(|event| updates.send(&event.into()));
                tokio::task::yield_now().await;
            } else if following.all_ended() {
                break;
            } else {
                requests.show(task, &records.pending(&following.tasks[0])?, &updates);
                tokio::select! {
                    // A cancel is stored before a hang-up ends the stream.
                    biased;
                    cancelled = &mut cancel => {
                        cancelled?;
                    }
                    () = self.hung_up.cancelled() => {
                        if self.setup.cancel_on_disconnect {
                            self.router.cancel(task.clone()).await?;
                        }
                        return Err(Error::internal("stream the turn", "the client has gone"));
                    }
                    (request, reply) = requests.next_reply() => self.pass_on(session, task, &request, &reply, &updates),
                    advanced = following.advance() => advanced?,
                }
            }
        }
        drop(requests);
        updates.end_calls();
        let answer = records.read(&following.tasks[0], Part::Answer, 0, ANSWER_BYTES)?;
        updates.end_answer(&answer.output);
        let result = records.result(following.tasks.remove(0), HTTP_PAGE_BYTES).await?;
        if let Some(changes) = result.changes.as_ref().filter(|changes| changes.awaits_decision()) {
            let id = &task.id;
            let copy = changes.workspace.display();
            updates.notice(&format!(
                "Your files are untouched: the changes ({changes}) are in the copy {copy}. \
                 `errand diff {id}` shows them, and `errand apply {id}` takes them."
            ));
        }
        if result.provider != self.provider && result.state == State::Succeeded {
            self.announce_options(session, peer).await;
        }
        Ok(result)
    }

    /// A reply that cannot be used leaves no request waiting, unless it only came too late.
    fn pass_on(&self, session: &Session, task: &Task, request: &str, reply: &Reply, updates: &Updates) {
        // By the protocol, it is the client's user who replies.
        let user = session.caller.its_user();
        let Err(error) = self.router.reply(task, request, reply, &user) else { return };
        if error.code != Code::TooLate {
            updates.notice(&format!("The reply was not passed on: {error}."));
            let _ = self.router.reply(task, request, &Reply::Deny, &user);
        }
    }

    /// A route's first turn settles its provider, and with that its models.
    async fn announce_options(&self, session: &Session, peer: &Peer) {
        let options = async { self.config_options(&self.router.conversations().find(&session.conversation)?).await };
        if let Ok(options) = options.await {
            peer.update(&session.id, None, json!({"sessionUpdate": "config_option_update", "configOptions": options}));
        }
    }
}
