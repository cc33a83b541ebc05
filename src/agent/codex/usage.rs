//! Token counts and plan windows.

use jiff::Timestamp;

use super::messages::{CodexNotification, CodexRateLimits, CodexRateWindow, CodexTokenCounts};
use crate::task::{PlanWindow, Spend};

pub fn spend(counts: CodexTokenCounts) -> Spend {
    Spend {
        input_tokens: Some(counts.input_tokens),
        output_tokens: Some(counts.output_tokens),
        cached_tokens: Some(counts.cached_input_tokens),
        ..Spend::default()
    }
}

/// What a thread had spent before this process ran a turn on it.
#[derive(Default)]
pub struct EarlierUsage {
    total: Option<CodexTokenCounts>,
    has_turn_started: bool,
}

impl EarlierUsage {
    /// Takes the earlier turns out of a notification's total. Codex states their total as it resumes a
    /// thread, but not as it forks one. An interrupt has it repeat its last figures.
    pub fn leave_out(&mut self, mut notification: CodexNotification, is_interrupted: bool) -> CodexNotification {
        match &mut notification {
            CodexNotification::TurnStarted => self.has_turn_started = true,
            CodexNotification::TokenUsageUpdated { token_usage: usage } => {
                let is_all_earlier = !self.has_turn_started || (is_interrupted && self.total.is_none());
                if is_all_earlier {
                    self.total = Some(usage.total);
                    // It must not pass for a report.
                    return CodexNotification::Other;
                }
                let earlier = *self.total.get_or_insert(difference(usage.total, usage.last));
                usage.total = difference(usage.total, earlier);
            }
            _ => {}
        }
        notification
    }
}

fn difference(total: CodexTokenCounts, part: CodexTokenCounts) -> CodexTokenCounts {
    let subtract = |total: i64, part: i64| total.saturating_sub(part).max(0);
    CodexTokenCounts {
        input_tokens: subtract(total.input_tokens, part.input_tokens),
        cached_input_tokens: subtract(total.cached_input_tokens, part.cached_input_tokens),
        output_tokens: subtract(total.output_tokens, part.output_tokens),
    }
}

pub fn windows(limits: &CodexRateLimits) -> Vec<PlanWindow> {
    // Some models have a limit of their own, beside the plan's.
    let own_limit = limits.limit_id.as_deref().filter(|id| *id != "codex");
    let model = own_limit.map(|id| limits.limit_name.as_deref().unwrap_or(id).to_lowercase());
    let mut windows = Vec::new();
    for (slot, figures) in [("primary", &limits.primary), ("secondary", &limits.secondary)] {
        if let Some(figures) = figures {
            windows.push(window(slot, figures, model.clone()));
        }
    }
    windows
}

/// A full window is not yet exhausted, since credits may pay beyond it. Only a refusal shows that.
fn window(slot: &str, figures: &CodexRateWindow, model: Option<String>) -> PlanWindow {
    let span = match figures.window_duration_mins {
        Some(300) => "five_hour",
        Some(10_080) => "seven_day",
        _ => slot,
    };
    PlanWindow {
        name: model.as_ref().map_or(span.into(), |model| format!("{span}_{model}")),
        used_percent: Some(figures.used_percent),
        resets_at: figures.resets_at.and_then(|seconds| Timestamp::from_second(seconds).ok()),
        exhausted: false,
        model,
    }
}

/// The windows to blame for a refusal, which gives its reset time only in prose.
pub fn exhausted(windows: Vec<PlanWindow>) -> impl Iterator<Item = PlanWindow> {
    let full = windows.into_iter().filter(|window| window.used_percent.is_some_and(|used| used >= 100.0));
    full.map(|window| PlanWindow { exhausted: true, ..window })
}
