//! `doctor --self-test`: a line for each limit of the sandbox.

use serde::Serialize;

use super::Exit;
use super::output::{self, Output};
use super::screen::{BAD, DIM, GOOD, Screen};
use crate::context::DoorContext;
use crate::sandbox::Machine;
use crate::self_test::{self, ClaimOutcome, SandboxClaim, SelfTestReport, TestedAttempt, TestedClaim};
use crate::task::Result;

#[derive(Serialize)]
struct ShownSelfTest {
    /// The back end. `None` if none works here.
    sandbox: Option<String>,
    #[serde(flatten)]
    report: SelfTestReport,
}

pub async fn self_test(is_verbose: bool, output: Output) -> Result<Exit> {
    let context = DoorContext::open()?;
    context.check_depth()?;
    // Ctrl-C then ends only the task, and the made-up files are still removed.
    let _interrupts = super::run::interrupts()?;
    let choice = context.config()?.general.sandbox;
    let sandbox = Machine::detect(choice).backend.map(|backend| backend.to_string());
    let shown = ShownSelfTest { sandbox, report: self_test::run(&context.ambient, choice).await? };
    output.report(&shown, || describe(&shown, is_verbose))?;
    Ok(Exit::success_if(shown.report.passed))
}

fn describe(shown: &ShownSelfTest, is_verbose: bool) -> String {
    let screen = Screen::stdout();
    let SelfTestReport { claims, error, .. } = &shown.report;
    let mut lines = vec![format!("Sandbox: {}", shown.sandbox.as_deref().unwrap_or("none"))];
    for TestedClaim { claim, outcome, attempts } in claims {
        lines.push(format!("{} {claim}", sign(*outcome, screen)));
        let is_told =
            |attempt: &&TestedAttempt| error.is_none() && (is_verbose || attempt.outcome != ClaimOutcome::Held);
        let line =
            |attempt: &TestedAttempt| format!("  {} {}", sign(attempt.outcome, screen), finding(*claim, attempt));
        lines.extend(attempts.iter().filter(is_told).map(line));
    }
    lines.extend(error.iter().map(|error| format!("\n{}", output::explain(error))));
    lines.join("\n")
}

fn sign(outcome: ClaimOutcome, screen: Screen) -> String {
    match outcome {
        ClaimOutcome::Held => screen.paint(&GOOD, "✓"),
        ClaimOutcome::Broken => screen.paint(&BAD, "✗"),
        ClaimOutcome::Unproven => screen.paint(&DIM, "?"),
    }
}

fn finding(claim: SandboxClaim, tested: &TestedAttempt) -> String {
    let attempt = tested.attempt;
    match tested.in_sandbox {
        Some(true) => format!("it could {attempt}"),
        _ if tested.without_sandbox || claim == SandboxClaim::Runs => format!("it could not {attempt}"),
        _ => format!("it could not {attempt} without the sandbox either"),
    }
}
