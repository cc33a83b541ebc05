//! What a reviewer is asked, and how the answers of several become one list.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::places::without_dots;
use crate::task::limits::{EXCERPT_BYTES, FINDINGS};
use crate::task::{
    Access, AttachedDiff, Error, Finding, OtherView, Request, RequestHead, Result, ReviewRequest, ReviewScope,
    Severity, TaskOptions, text,
};

const TASK: &str = "Review the changes above, as a colleague would before they are merged. Look for what is wrong: \
    bugs, security holes, lost data, broken callers, missing tests, and breaches of the project's own rules. Read the \
    code around the changes and run the tests where that settles a doubt. Report only what these changes cause or \
    leave undone and what the author would want to fix. If there is nothing, report no finding.\n\
    For each finding, give the file's path from the task's directory and the line's number in the changed file, or \
    null for the whole file. `high` must be fixed before the merge, `medium` should be, and `low` is minor. \
    The title is one line. The detail says when it goes wrong and how to fix it.";
/// Reviewers point at the same fault from this many lines apart.
const SAME_PLACE: u64 = 2;

/// A reviewer's answer.
#[derive(Deserialize)]
pub struct ReviewAnswer {
    pub summary: String,
    findings: Vec<ReportedFinding>,
}

#[derive(Deserialize)]
struct ReportedFinding {
    path: String,
    /// JSON Schema takes `12.0` and `-1` for integers.
    line: Option<f64>,
    severity: Severity,
    title: String,
    detail: String,
}

/// Where a review looks, once the planner has found out.
pub struct ReviewSubject {
    pub directory: PathBuf,
    /// The one in which the request's paths start.
    pub asked_in: PathBuf,
    pub base: String,
}

/// The request for a group with one task for each reviewer.
pub fn request(review: ReviewRequest, subject: ReviewSubject) -> Result<Request> {
    let ReviewRequest {
        focus, providers, staged, paths, role, model, effort, add_dir, network, timeout, cap, id, ..
    } = review;
    let paths = paths.iter().map(|path| narrowed_to(path, &subject)).collect::<Result<_>>()?;
    let focus = focus.filter(|focus| !focus.trim().is_empty());
    let head = RequestHead {
        provider: None,
        providers,
        prompt: focus.as_ref().map_or(TASK.into(), |focus| format!("{TASK}\n\nThe user asks for this focus:\n{focus}")),
        description: Some(focus.map_or(format!("Review against {}", subject.base), |focus| format!("Review: {focus}"))),
        id,
    };
    let options = TaskOptions {
        access: Some(Access::Read),
        cwd: Some(subject.directory),
        diff: Some(subject.base),
        review: Some(ReviewScope { is_staged: staged, paths }),
        output_schema: Some(answer_schema()),
        role,
        model,
        effort,
        add_dir,
        network,
        timeout,
        cap,
        ..TaskOptions::default()
    };
    Ok(Request { head, options })
}

fn narrowed_to(path: &str, subject: &ReviewSubject) -> Result<String> {
    let whole = without_dots(&subject.asked_in.join(path));
    match whole.strip_prefix(&subject.directory).map(Path::to_string_lossy) {
        Ok(inside) if inside.is_empty() => Ok(".".into()),
        Ok(inside) => Ok(inside.into_owned()),
        Err(_) => Err(Error::invalid(
            format!("`{}` is outside {}", text::label(path), subject.directory.display()),
            "Name files and folders of the project.",
        )),
    }
}

/// In the form that every vendor's structured output takes.
fn answer_schema() -> Value {
    let object = |properties: Value| {
        let required: Vec<&String> = properties.as_object().into_iter().flat_map(|all| all.keys()).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let finding = object(json!({
        "path": {"type": "string"},
        "line": {"type": ["integer", "null"]},
        "severity": {"type": "string", "enum": [Severity::High, Severity::Medium, Severity::Low]},
        "title": {"type": "string"},
        "detail": {"type": "string"},
    }));
    object(json!({"summary": {"type": "string"}, "findings": {"type": "array", "items": finding}}))
}

impl ReviewAnswer {
    /// Its findings, bounded and safe to print, with paths from the directory. Returns how many were cut off too.
    pub fn findings(mut self, reviewer: &str, directory: &Path, diff: &AttachedDiff) -> (Vec<Finding>, usize) {
        self.findings.sort_by_key(|finding| Reverse(finding.severity));
        let cut_off = self.findings.len().saturating_sub(FINDINGS);
        let finding = |reported: ReportedFinding| Finding {
            path: path_in(directory, diff, &reported.path),
            line: reported.line.filter(|line| *line >= 1.0).map(|line| line as u64),
            severity: reported.severity,
            title: text::label(&reported.title),
            detail: prose(&reported.detail),
            reviewers: vec![reviewer.to_owned()],
            anchored: false,
            code: None,
            also: Vec::new(),
        };
        (self.findings.into_iter().take(FINDINGS).map(finding).collect(), cut_off)
    }
}

/// A reviewer's words, of a length that leaves room for the others'.
pub fn prose(words: &str) -> String {
    let words = words.trim();
    let kept = text::cut(words, 2 * EXCERPT_BYTES);
    text::visible(kept) + if kept.len() < words.len() { "…" } else { "" }
}

/// Reviewers also write absolute paths, and the `b/` of a diff's header.
fn path_in(directory: &Path, diff: &AttachedDiff, reported: &str) -> String {
    let whole = without_dots(&directory.join(reported.trim()));
    let path = whole.strip_prefix(directory).map_or(reported.into(), Path::to_string_lossy);
    let is_changed = |path: &str| diff.files.iter().any(|file| file.path == path);
    let without_side =
        path.strip_prefix("a/").or(path.strip_prefix("b/")).filter(|rest| !is_changed(&path) && is_changed(rest));
    text::visible(text::cut(without_side.unwrap_or(&path), EXCERPT_BYTES)).replace('\n', " ")
}

/// Takes each reviewer's findings. Two of one reviewer stay apart, since it meant two things.
pub fn merge(by_reviewer: Vec<Vec<Finding>>) -> Vec<Finding> {
    let mut places: Vec<Vec<Finding>> = Vec::new();
    for mut open in by_reviewer {
        let mut is_taken = vec![false; places.len()];
        // The nearest pair first.
        for distance in 0..=SAME_PLACE {
            for (place, is_taken) in places.iter_mut().zip(&mut is_taken).filter(|(_, is_taken)| !**is_taken) {
                if let Some(at) = open.iter().position(|finding| lines_between(&place[0], finding) == Some(distance)) {
                    place.push(open.remove(at));
                    *is_taken = true;
                }
            }
        }
        places.extend(open.into_iter().map(|finding| vec![finding]));
    }
    let mut findings: Vec<Finding> = places.into_iter().map(join).collect();
    findings
        .sort_by_key(|one| (Reverse((one.severity, one.reviewers.len(), one.anchored)), one.path.clone(), one.line));
    findings
}

fn lines_between(one: &Finding, other: &Finding) -> Option<u64> {
    match (one.line, other.line) {
        _ if one.path != other.path => None,
        (Some(one), Some(other)) => Some(one.abs_diff(other)),
        (None, None) => Some(0),
        _ => None,
    }
}

fn join(mut views: Vec<Finding>) -> Finding {
    let reviewers = views.iter().flat_map(|view| view.reviewers.clone()).collect();
    views.sort_by_key(|view| Reverse((view.severity, view.anchored)));
    let first = views.remove(0);
    let other = |Finding { line, severity, title, detail, reviewers, .. }: Finding| OtherView {
        reviewer: reviewers.concat(),
        line,
        severity,
        title,
        detail,
    };
    Finding { reviewers, also: views.into_iter().map(other).collect(), ..first }
}
