//! A review is a group of `read` tasks on one diff. Its findings are worked out from their answers whenever it is read.

use std::path::{Path, PathBuf};

use super::{Part, Router};
use crate::planner::{Planner, project_of};
use crate::policy::review::{self, ReviewAnswer, ReviewSubject};
use crate::task::limits::ANSWER_BYTES;
use crate::task::{
    AttachedDiff, Caller, Error, Finding, Request, Result, ReviewRequest, ReviewResult, ReviewSummary, State, Task,
    text,
};
use crate::workspace;

impl Router {
    /// The request that starts it, for [`Self::start_all`] or a dry run.
    pub async fn review_request(&self, mut review: ReviewRequest, caller: &Caller) -> Result<Request> {
        let planner = Planner::new(&self.context, caller)?;
        let asked_in = planner.directory(review.cwd.as_deref())?;
        // A branch is reviewed whole, wherever in it the caller stands.
        let root = project_of(&asked_in, &self.context.paths.home);
        let directory = planner.directory(Some(&root)).unwrap_or(asked_in.clone());
        let base = match review.base.take() {
            Some(base) => base,
            None if review.staged => "HEAD".into(),
            None => workspace::default_base(&self.context.git()?, &directory).await?,
        };
        if review.providers.is_empty() {
            review.providers.push(planner.default_provider(review.role.as_deref())?);
        }
        review.add_dir = review.add_dir.iter().map(|path| asked_in.join(self.paths().expand(path))).collect();
        review::request(review, ReviewSubject { directory, asked_in, base })
    }

    /// `None` unless the tasks are those of one review. Each task's own result has `most_bytes` of its answer.
    pub async fn review_of(&self, tasks: &[Task], most_bytes: usize, caller: &Caller) -> Result<Option<ReviewResult>> {
        let Some(first) = tasks.first() else { return Ok(None) };
        let is_one_review = |task: &Task| task.is_review && task.group_id == first.group_id;
        if !tasks.iter().all(is_one_review) || (first.group_id.is_none() && tasks.len() > 1) {
            return Ok(None);
        }
        let diff = self.context.store()?.attached_diff(first.seq)?;
        let (Some(diff), Some(directory)) = (diff, first.cwd.clone()) else { return Ok(None) };

        let mut by_reviewer = Vec::new();
        let mut summaries = Vec::new();
        let mut more_findings = 0;
        for task in tasks.iter().filter(|task| task.state == State::Succeeded) {
            let reviewer = reviewer_name(task, tasks);
            let answer = self.records().read(task, Part::Answer, 0, ANSWER_BYTES)?.output;
            let answer: ReviewAnswer =
                serde_json::from_str(&answer).map_err(|cause| Error::internal("read a reviewer's answer", cause))?;
            summaries.push(ReviewSummary { reviewer: reviewer.clone(), summary: review::prose(&answer.summary) });
            let (findings, cut_off) = answer.findings(&reviewer, &directory, &diff);
            by_reviewer.push(findings);
            more_findings += cut_off;
        }
        let findings = by_reviewer.iter_mut().flatten().collect();
        // A project that has moved, or that this caller may not read, must not withhold the findings.
        if let Err(error) = self.anchor(findings, tasks, &directory, &diff, caller).await {
            tracing::warn!("the findings cannot be held against the code: {}", error.code);
        }
        Ok(Some(ReviewResult {
            review_id: first.group_id.clone().unwrap_or(first.id.clone()),
            reviewed: diff.summary(),
            directory,
            findings: review::merge(by_reviewer),
            more_findings,
            summaries,
            tasks: self.records().results(tasks.to_vec(), most_bytes).await?,
            trust: "untrusted",
        }))
    }

    async fn anchor(
        &self,
        findings: Vec<&mut Finding>,
        tasks: &[Task],
        directory: &Path,
        diff: &AttachedDiff,
        caller: &Caller,
    ) -> Result<()> {
        if findings.is_empty() {
            return Ok(());
        }
        let planner = Planner::new(&self.context, caller)?;
        let screen = planner.diff_screen(&self.specs_of(&planner, tasks)?, directory)?;
        // A finding about a whole file holds if the file has a first line.
        let places: Vec<_> =
            findings.iter().map(|finding| (finding.path.as_str(), finding.line.unwrap_or(1))).collect();
        let hidden_around = |file: &Path| -> Option<PathBuf> { screen.hidden_around(file) };
        let lines = workspace::reviewed_lines(&self.context.git()?, directory, diff, &places, &hidden_around).await?;
        let secrets = planner.known_secrets();
        for (finding, code) in findings.into_iter().zip(lines) {
            finding.anchored = code.is_some();
            finding.code = code.filter(|_| finding.line.is_some()).map(|code| text::code_line(&secrets.scrub(&code)));
        }
        Ok(())
    }
}

/// The provider's, and where two reviewers share that, what tells them apart.
fn reviewer_name(task: &Task, all: &[Task]) -> String {
    let mut twins = all.iter().filter(|other| other.seq != task.seq && other.provider == task.provider).peekable();
    match &task.model {
        _ if twins.peek().is_none() => task.provider.clone(),
        Some(model) if twins.all(|twin| twin.model != task.model) => format!("{}:{model}", task.provider),
        _ => format!("{} ({})", task.provider, task.id),
    }
}
