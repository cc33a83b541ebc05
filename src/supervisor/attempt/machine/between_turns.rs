//! What follows an answer: a message, a correction, the check, or the end.

use super::{AttemptEffect, AttemptMachine, Phase, PromptReply, answer_adapter};
use crate::policy::check_loop;
use crate::policy::workspace_plan::CheckPlan;
use crate::supervisor::structured::SchemaVerdict;
use crate::task::{Check, Code, Error, EventKind, Result};

impl<'a> AttemptMachine<'a> {
    /// Messages come first, since they may change the answer that the schema is to judge.
    pub(super) fn choose_next_prompt(&mut self, reply: PromptReply) {
        match (self.prompt_from_messages(), &self.plan.turn.output_schema) {
            (Ok(None), Some(schema)) => {
                let answer = self.transcript.answer().to_owned();
                self.effects.push(AttemptEffect::Validate { schema: schema.clone(), answer });
                self.phase = Phase::Validating(reply);
            }
            (Ok(None), None) => self.accept_answer(reply),
            (next, _) => self.go_on(reply, next),
        }
    }

    fn prompt_from_messages(&mut self) -> Result<Option<String>> {
        let prompt = self.inbox.take_prompt(&mut self.calls, &mut self.transcript)?;
        if prompt.is_none() && self.owes_answer {
            return Err(Error::new(Code::NoAnswer, "the agent said nothing after the message that it was sent"));
        }
        self.owes_answer = prompt.is_some();
        Ok(prompt)
    }

    pub(super) fn on_verdict(&mut self, verdict: SchemaVerdict) {
        match std::mem::replace(&mut self.phase, Phase::Running) {
            Phase::Validating(reply) => match self.schema_review.retry_prompt(verdict, &mut self.transcript) {
                Ok(None) => self.accept_answer(reply),
                next => self.go_on(reply, next),
            },
            other => self.phase = other,
        }
    }

    pub(super) fn on_check(&mut self, check: &Check) {
        let reply = match std::mem::replace(&mut self.phase, Phase::Running) {
            Phase::Checking(reply) => reply,
            other => return self.phase = other,
        };
        self.is_checked = true;
        match self.planned_check().and_then(|planned| check_loop::feedback(planned, check, self.failed_checks)) {
            Some(feedback) => {
                self.failed_checks += 1;
                self.transcript.note(EventKind::Notice, None, &format!("the check goes back to the agent: {check}"));
                self.go_on(reply, Ok(Some(feedback)));
            }
            None => {
                self.transcript.note(EventKind::Notice, None, &format!("check: {check}"));
                self.accept_answer(reply);
            }
        }
    }

    fn planned_check(&self) -> Option<&'a CheckPlan> {
        self.plan.workspace_plan.as_ref()?.check.as_ref()
    }

    fn go_on(&mut self, reply: PromptReply, next: Result<Option<String>>) {
        match next {
            Ok(Some(prompt)) if self.is_checked => {
                self.is_checked = false;
                self.effects.push(AttemptEffect::UndoCheck);
                self.phase = Phase::UndoingCheck(reply, prompt);
            }
            next => answer_adapter(reply, next),
        }
    }

    /// Has the work checked, and then ends the conversation with the agent, unless a message has just come.
    fn accept_answer(&mut self, reply: PromptReply) {
        if let Some(planned) =
            self.planned_check().filter(|_| !self.is_checked && !self.transcript.answer().trim().is_empty())
        {
            self.transcript.note(EventKind::Notice, None, &format!("checking with {}", planned.command));
            self.effects.push(AttemptEffect::RunCheck);
            self.phase = Phase::Checking(reply);
            return;
        }
        match self.inbox.close() {
            Ok(true) => answer_adapter(reply, Ok(None)),
            Ok(false) => self.choose_next_prompt(reply),
            Err(error) => answer_adapter(reply, Err(error)),
        }
    }
}
