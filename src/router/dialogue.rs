//! Replying to a running agent, and sending it messages.

use super::Router;
use crate::policy::dialogue;
use crate::task::{Caller, Code, Error, Letter, Pending, Reply, Result, State, Task, text};

impl Router {
    /// The requests that the task waits on, oldest first.
    pub fn pending(&self, task: &Task) -> Result<Vec<Pending>> {
        if task.state == State::Waiting { self.store()?.pending(task.seq) } else { Ok(Vec::new()) }
    }

    /// Replies to one request, once. Only a caller that is a person can approve.
    pub fn reply(&self, task: &Task, request_id: &str, reply: &Reply, caller: &Caller) -> Result<Task> {
        let stale = || {
            Error::new(Code::TooLate, format!("task {} has no open request `{}`", task.id, text::label(request_id)))
                .hint("It was answered, has expired or is another task's. `errand show` lists the open ones.")
        };
        let open = self.store()?.pending(task.seq)?;
        let request = open.iter().find(|request| request.request_id == request_id).ok_or_else(stale)?;
        dialogue::check_reply(request.kind, reply, caller)?;
        if matches!(reply, Reply::Answer(_)) {
            self.check_may_steer(task, caller)?;
        }
        if !self.store()?.answer(task.seq, request_id, reply)? {
            return Err(stale());
        }
        // Following it rings its bell.
        self.current(task.clone())
    }

    /// Steers or interrupts the task, or answers its question.
    pub fn send(&self, task: &Task, letter: Letter, caller: &Caller) -> Result<Task> {
        match letter.request_id {
            Some(_) if letter.interrupt => Err(Error::invalid("an answer cannot interrupt", "Leave one of them out.")),
            Some(request_id) => self.reply(task, &request_id, &Reply::Answer(letter.message), caller),
            None => {
                dialogue::check_message(&letter.message)?;
                self.check_may_steer(task, caller)?;
                self.store()?.add_letter(task.seq, &letter)?;
                self.current(task.clone())
            }
        }
    }

    /// Whether a parent model has yet to hear of the request. It is true only once.
    pub fn announce(&self, request: &Pending) -> Result<bool> {
        self.store()?.announce(&request.request_id)
    }

    /// To steer a task is to use its access.
    fn check_may_steer(&self, task: &Task, caller: &Caller) -> Result<()> {
        if task.cwd.is_some() && task.access > crate::task::Access::None {
            self.directory(task.cwd.as_deref(), caller, &*self.config()?)?;
        }
        let is_in_place = task.workspace.as_ref().is_some_and(|workspace| workspace.is_in_place());
        let is_persons_own = is_in_place && !caller.is_person && task.parent != text::label(&caller.name);
        let reads_more =
            task.access > crate::task::Access::None && !caller.reads_all_of(self.store()?.places(task.seq)?);
        if is_persons_own || reads_more || caller.access_in(task.cwd.as_deref()).is_some_and(|own| own < task.access) {
            return Err(Error::new(Code::AccessNotAllowed, "the task may do more than the caller may ask for")
                .hint("Have the user send the message with `errand send`."));
        }
        Ok(())
    }
}
