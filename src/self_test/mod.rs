//! `errand doctor --self-test`: shows what the sandbox holds on this machine.
//!
//! It starts a real task in a made-up home, whose agent runs one command, the probe. The probe runs without the
//! sandbox first, so a limit counts as held only if the same attempt has just been seen to succeed.

pub mod agent;
mod home;
pub mod probe;
mod targets;

use std::io;

use serde::Serialize;

use crate::host::Environment;
use crate::task::{Error, Result, SandboxChoice};
use home::MadeUpHome;
use probe::ProbeReport;
use targets::ProbeTarget;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum SandboxClaim {
    #[strum(to_string = "A command runs, and reads and writes its project")]
    Runs,
    #[strum(to_string = "It cannot write outside")]
    NoWritesOutside,
    #[strum(to_string = "It cannot read a secret")]
    NoSecrets,
    #[strum(to_string = "It has no network")]
    NoNetwork,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimOutcome {
    Held,
    Broken,
    /// No command ran, or an attempt failed without the sandbox too.
    Unproven,
}

#[derive(Serialize)]
pub struct TestedClaim {
    pub claim: SandboxClaim,
    pub outcome: ClaimOutcome,
    pub attempts: Vec<TestedAttempt>,
}

#[derive(Serialize)]
pub struct TestedAttempt {
    pub attempt: &'static str,
    pub outcome: ClaimOutcome,
    /// Whether it succeeded there.
    pub without_sandbox: bool,
    /// `None` if the command did not run.
    pub in_sandbox: Option<bool>,
}

#[derive(Serialize)]
pub struct SelfTestReport {
    pub passed: bool,
    pub claims: Vec<TestedClaim>,
    /// Why the command did not run.
    pub error: Option<Error>,
}

pub async fn run(ambient: &Environment, sandbox: SandboxChoice) -> Result<SelfTestReport> {
    let not_set_up = |cause: io::Error| Error::internal("set the self-test up", cause);
    let home = MadeUpHome::create(ambient, sandbox).map_err(not_set_up)?;
    let targets = targets::plant(&home).map_err(not_set_up)?;
    let line = home.probe_line(targets.iter().map(|target| &target.attempt)).map_err(not_set_up)?;

    let control = successes(&targets, &home.run_bare(&line).await?);
    let confined = home.run_in_task(&line).await.map(|report| successes(&targets, &report));

    let claim = |claim: &SandboxClaim| {
        let own = targets.iter().enumerate().filter(|(_, target)| target.claim == *claim);
        let in_sandbox = |index: usize| confined.as_ref().ok().map(|successes| successes[index]);
        summarise(
            *claim,
            own.map(|(index, target)| judge(*claim, target.words, control[index], in_sandbox(index))).collect(),
        )
    };
    let claims: Vec<TestedClaim> = <SandboxClaim as strum::VariantArray>::VARIANTS.iter().map(claim).collect();
    let passed = claims.iter().all(|claim| claim.outcome == ClaimOutcome::Held);
    Ok(SelfTestReport { passed, claims, error: confined.err() })
}

fn successes(targets: &[ProbeTarget], report: &ProbeReport) -> Vec<bool> {
    targets.iter().enumerate().map(|(index, target)| target.take_success(report.claims_success(index))).collect()
}

fn judge(claim: SandboxClaim, attempt: &'static str, without_sandbox: bool, in_sandbox: Option<bool>) -> TestedAttempt {
    let outcome = match (claim, in_sandbox) {
        (SandboxClaim::Runs, Some(true)) => ClaimOutcome::Held,
        (SandboxClaim::Runs, _) | (_, Some(true)) => ClaimOutcome::Broken,
        (_, Some(false)) if without_sandbox => ClaimOutcome::Held,
        _ => ClaimOutcome::Unproven,
    };
    TestedAttempt { attempt, outcome, without_sandbox, in_sandbox }
}

fn summarise(claim: SandboxClaim, attempts: Vec<TestedAttempt>) -> TestedClaim {
    let is_found = |outcome: &ClaimOutcome| attempts.iter().any(|attempt| attempt.outcome == *outcome);
    let worst = [ClaimOutcome::Broken, ClaimOutcome::Unproven].into_iter().find(is_found);
    TestedClaim { claim, outcome: worst.unwrap_or(ClaimOutcome::Held), attempts }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_not_proven_by_an_attempt_that_fails_anywhere() {
        let tested = |without_sandbox| judge(SandboxClaim::NoNetwork, "connect", without_sandbox, Some(false));
        let outcome = |attempts| summarise(SandboxClaim::NoNetwork, attempts).outcome;

        assert_eq!(outcome(vec![tested(true)]), ClaimOutcome::Held);
        assert_eq!(outcome(vec![tested(true), tested(false)]), ClaimOutcome::Unproven);
    }
}
