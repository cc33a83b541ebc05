//! Token counts and plan windows.

use jiff::Timestamp;
use serde_json::Value;

use crate::task::{PlanWindow, Spend};

pub fn spend(counts: &Value) -> Spend {
    Spend {
        input_tokens: counts["inputTokens"].as_i64(),
        output_tokens: counts["outputTokens"].as_i64(),
        cached_tokens: counts["cachedInputTokens"].as_i64(),
        ..Spend::default()
    }
}

/// A full window is not yet exhausted, since credits may pay beyond it. Only a refusal shows that.
pub fn windows(limits: &Value) -> Vec<PlanWindow> {
    // Some models have a limit of their own, beside the plan's.
    let own_limit = limits["limitId"].as_str().filter(|id| *id != "codex");
    let model = own_limit.map(|id| limits["limitName"].as_str().unwrap_or(id).to_lowercase());
    let window = |slot: &str| {
        let figures = &limits[slot];
        let span = match figures["windowDurationMins"].as_i64() {
            Some(300) => "five_hour",
            Some(10_080) => "seven_day",
            _ => slot,
        };
        Some(PlanWindow {
            name: model.as_ref().map_or(span.into(), |model| format!("{span}_{model}")),
            used_percent: Some(figures["usedPercent"].as_f64()?),
            resets_at: figures["resetsAt"].as_i64().and_then(|seconds| Timestamp::from_second(seconds).ok()),
            exhausted: false,
            model: model.clone(),
        })
    };
    ["primary", "secondary"].into_iter().filter_map(window).collect()
}

/// The windows to blame for a refusal, which gives its reset time only in prose.
pub fn exhausted(windows: Vec<PlanWindow>) -> impl Iterator<Item = PlanWindow> {
    let full = windows.into_iter().filter(|window| window.used_percent.is_some_and(|used| used >= 100.0));
    full.map(|window| PlanWindow { exhausted: true, ..window })
}
