//! What an agent is told of its check, and when a failed one goes back to it.

use super::workspace_plan::CheckPlan;
use crate::task::text::fence;
use crate::task::{Check, CheckState};

pub(super) fn announcement(planned: &CheckPlan) -> String {
    let command = fence("check", &planned.command);
    format!("When you end your turn, this command is run in the task's directory. Your work must pass it:\n{command}")
}

/// The next prompt, if the check is to go back to the agent. `failures` counts the earlier ones.
pub fn feedback(planned: &CheckPlan, check: &Check, failures: u32) -> Option<String> {
    let verdict = match check.state {
        _ if failures >= planned.retries => return None,
        CheckState::Failed => {
            check.exit_code.map_or("was killed".into(), |code| format!("failed with exit status {code}"))
        }
        CheckState::TimedOut => format!("was stopped after {}", planned.timeout),
        CheckState::Passed | CheckState::Cancelled | CheckState::NotRun => return None,
    };
    Some(format!(
        "The check {verdict}:\n{}\n{}\n\
         Your background commands were stopped for it. Fix the cause, and do not weaken or skip a test to pass. \
         If you cannot, say why. End with your whole answer to the task.",
        fence("check", &planned.command),
        fence(if check.truncated { "end-of-output" } else { "output" }, check.output.trim_end()),
    ))
}
