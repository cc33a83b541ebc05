//! A call that blocks: its progress, its cancellation, and the requests that come up meanwhile.

use std::time::Duration;

use rmcp::model::{InputRequiredResult, ProgressNotificationParam};
use tokio::time::{Instant, sleep_until};

use super::calls::Call;
use super::elicitation::{self, Returned};
use crate::router::Following;
use crate::task::{Code, Pending, Reply, RequestKind, Result, Task};

/// Progress goes out at most this often, and at least every [`HEARTBEAT`].
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
/// Parents give up on a call that stays silent.
const HEARTBEAT: Duration = Duration::from_secs(10);

impl Call<'_> {
    /// Like [`Self::wait_until`], and puts requests to the client's user. Where it cannot, it ends the wait so
    /// that the model hears of them. Returns a form that the client must come back with.
    pub(super) async fn attend(
        &self,
        following: &mut Following<'_>,
        deadline: Instant,
        returned: Option<Returned>,
        is_enough: impl Fn(&Following) -> Result<bool>,
    ) -> Result<Option<InputRequiredResult>> {
        match returned {
            Some(Returned { task, request, reply: Some(reply) }) => self.reply_as_user(&task, &request, &reply)?,
            Some(_) => return Ok(None),
            None => {}
        }
        // A model that has passed a permission request on to its user would otherwise ask in a loop.
        let is_news = |(_, request): &(Task, Pending)| {
            self.forms.is_some() || request.kind == RequestKind::Question || self.router.announce(request) != Ok(false)
        };
        loop {
            let is_due = |following: &Following| Ok(is_enough(following)? || following.pending()?.iter().any(is_news));
            self.wait_until(following, deadline, is_due).await?;
            if Instant::now() >= deadline || self.context.ct.is_cancelled() {
                return Ok(None);
            }
            let Some((forms, (task, request))) = self.forms.zip(following.pending()?.into_iter().next()) else {
                return Ok(None);
            };
            if elicitation::needs_round_trip(self.context) {
                return Ok(Some(forms.hand_out(task, request)));
            }
            let is_closed =
                |now: &Following| Ok(now.pending()?.iter().all(|(_, it)| it.request_id != request.request_id));
            tokio::select! {
                reply = elicitation::ask(self.context, &task, &request) => match reply {
                    Some(reply) => self.reply_as_user(&task, &request, &reply)?,
                    None => return Ok(None),
                },
                waited = self.wait_until(following, deadline, is_closed) => waited?,
            }
        }
    }

    /// A reply that comes too late changes nothing, and the call still owes the task's result.
    fn reply_as_user(&self, task: &Task, request: &Pending, reply: &Reply) -> Result<()> {
        let user = self.caller.its_user();
        match self.router.reply(task, &request.request_id, reply, &user) {
            Err(error) if error.code != Code::TooLate => Err(error),
            _ => Ok(()),
        }
    }

    /// Waits, with progress, until `is_enough`, the deadline, or the client has gone or cancelled.
    async fn wait_until(
        &self,
        following: &mut Following<'_>,
        deadline: Instant,
        is_enough: impl Fn(&Following) -> Result<bool>,
    ) -> Result<()> {
        let wants_progress = self.context.meta.get_progress_token().is_some();
        let mut reported_at = Instant::now();
        let mut reports = 0.0;
        let mut report_at = reported_at + PROGRESS_INTERVAL;
        while !is_enough(following)? {
            tokio::select! {
                biased;
                () = self.cancelled.cancelled() => break,
                () = self.context.ct.cancelled() => {
                    // rmcp fires this just before it delivers a cancellation.
                    let _ = tokio::time::timeout(PROGRESS_INTERVAL, self.cancelled.cancelled()).await;
                    break;
                }
                () = sleep_until(deadline) => break,
                () = sleep_until(report_at), if wants_progress => {
                    reported_at = Instant::now();
                    reports += 1.0;
                    report_at = reported_at + HEARTBEAT;
                    self.report_progress(&following.tasks, reports).await?;
                }
                advanced = following.advance() => {
                    advanced?;
                    report_at = reported_at + PROGRESS_INTERVAL;
                }
            }
        }
        Ok(())
    }

    async fn report_progress(&self, tasks: &[Task], reports: f64) -> Result<()> {
        let Some(token) = self.context.meta.get_progress_token() else { return Ok(()) };
        let Some(busy) = tasks.iter().find(|task| !task.state.is_final()) else { return Ok(()) };
        let activity = self.router.records().activity(busy)?;
        let message = format!("{}: {activity}", busy.provider);
        let progress = ProgressNotificationParam::new(token, reports).with_message(message);
        // A client that is gone needs no progress.
        let _ = self.context.peer.notify_progress(progress).await;
        Ok(())
    }
}
