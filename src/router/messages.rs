//! Replying to a running agent, and sending it messages.

use super::Router;
use crate::planner::Planner;
use crate::policy::approvals;
use crate::task::{Access, Caller, Code, Error, Pending, Reply, Result, SteerMessage, Task, text};

impl Router {
    /// Replies to one request, once. Only a caller that is a person can approve.
    pub fn reply(&self, task: &Task, request_id: &str, reply: &Reply, caller: &Caller) -> Result<Task> {
        let stale = || {
            Error::new(Code::TooLate, format!("task {} has no open request `{}`", task.id, text::label(request_id)))
                .hint("It was answered, has expired or is another task's. `errand show` lists the open ones.")
                .about(&task.id)
        };
        let open = self.context.store()?.pending(task.seq)?;
        let request = open.iter().find(|request| request.request_id == request_id).ok_or_else(stale)?;
        approvals::check_reply(request.kind, reply, caller)
            .map_err(|error| error.about_request(&task.id, request_id))?;
        if matches!(reply, Reply::Answer(_)) {
            self.check_steering(task, caller)?;
        }
        if !self.context.store()?.answer(task.seq, request_id, reply)? {
            return Err(stale());
        }
        // Following it rings its bell.
        self.records().current(task.clone())
    }

    /// Steers or interrupts the task, or answers its question.
    pub fn send(&self, task: &Task, steer: SteerMessage, caller: &Caller) -> Result<Task> {
        approvals::check_steer_message(&steer)?;
        if let Some(request_id) = steer.request_id {
            return self.reply(task, &request_id, &Reply::Answer(steer.message), caller);
        }
        self.check_steering(task, caller)?;
        self.context.store()?.add_steer_message(task.seq, &steer).map_err(|error| error.about(&task.id))?;
        self.records().current(task.clone())
    }

    /// Whether a parent model has yet to hear of the request. It is true only once.
    pub fn announce(&self, request: &Pending) -> Result<bool> {
        self.context.store()?.announce(&request.request_id)
    }

    fn check_steering(&self, task: &Task, caller: &Caller) -> Result<()> {
        if task.cwd.is_some() && task.access > Access::None {
            Planner::new(&self.context, caller)?.directory(task.cwd.as_deref())?;
        }
        approvals::check_steering(task, self.context.store()?.places(task.seq)?, caller)
            .map_err(|error| error.about(&task.id))
    }
}
