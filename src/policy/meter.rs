//! Adds up what one agent reports, and says when it has reached its cap.

use std::collections::BTreeMap;

use crate::config::Metering;
use crate::task::{Cap, Code, Error, Spend, Unit};

/// An agent cannot grow the ledger by naming ever more models.
const MOST_MODELS: usize = 32;

#[derive(Default)]
pub struct Meter {
    metering: BTreeMap<Unit, Metering>,
    /// The sum of per-response reports, by model.
    summed: BTreeMap<String, Spend>,
    /// The agent's own running totals, by model. They cover the same responses.
    totals: BTreeMap<String, Spend>,
    gauges: BTreeMap<Unit, Gauge>,
    /// Responses that are known to have happened, because they called tools.
    tool_rounds: i64,
    reports: i64,
}

#[derive(Default)]
struct Gauge {
    responses: i64,
    dearest: i64,
}

impl Meter {
    pub fn new(metering: BTreeMap<Unit, Metering>) -> Self {
        Self { metering, ..Self::default() }
    }

    /// What one response cost. A report of its input alone may come first.
    pub fn add(&mut self, model: &str, spend: Spend) {
        *entry(&mut self.summed, model) += spend;
        if spend.output_tokens.is_some() || spend.of(Unit::Tokens).is_none() {
            self.reports += 1;
            self.count(spend, |responses| responses + 1);
        }
    }

    /// A running total. Hearing it again changes nothing.
    pub fn raise_total(&mut self, model: &str, total: Spend) {
        let before = *entry(&mut self.totals, model);
        let after = before.merge(total, i64::max);
        *entry(&mut self.totals, model) = after;
        let covered = self.reports.max(self.tool_rounds + 1);
        self.count(after.merge(before, i64::saturating_sub), |_| covered);
    }

    pub fn note_tool_round(&mut self) {
        self.tool_rounds += 1;
    }

    fn count(&mut self, spend: Spend, responses: impl Fn(i64) -> i64) {
        for unit in [Unit::Usd, Unit::Credits, Unit::Tokens] {
            if let Some(amount) = spend.of(unit) {
                let gauge = self.gauges.entry(unit).or_default();
                *gauge = Gauge { responses: responses(gauge.responses), dearest: gauge.dearest.max(amount) };
            }
        }
    }

    /// The spend by model, each response counted once. What the totals have not caught up with goes to `model`.
    pub fn by_model(&self, model: &str) -> BTreeMap<String, Spend> {
        let (in_responses, in_totals) = (sum(&self.summed), sum(&self.totals));
        let ahead = in_responses.merge(in_totals, i64::max);
        if !self.summed.is_empty() && ahead == in_responses {
            return self.summed.clone();
        }
        let mut rows = self.totals.clone();
        let rest = ahead.merge(in_totals, i64::saturating_sub);
        if rows.is_empty() || ahead != in_totals {
            *rows.entry(model.to_owned()).or_default() += rest;
        }
        rows
    }

    /// Whether every response of a turn that ran to its end was reported.
    pub fn is_complete(&self) -> bool {
        let is_whole = |(unit, gauge): (&Unit, &Gauge)| {
            self.metering.get(unit) == Some(&Metering::AtEnd) || gauge.responses >= self.reports.max(self.tool_rounds)
        };
        let tokens_unvouched = !self.metering.contains_key(&Unit::Tokens) && self.tool_rounds > 0 && self.reports == 1;
        !self.gauges.is_empty() && self.gauges.iter().all(is_whole) && !tokens_unvouched
    }

    /// The error to stop with, once a cap that errand meters is reached. A response that came without
    /// a report is taken to cost as much as the dearest so far, so silence does not lift the cap.
    pub fn check(&self, cap: &Cap) -> Option<Error> {
        let total = sum(&self.summed).merge(sum(&self.totals), i64::max);
        let metered = |(unit, _): &(Unit, i64)| self.metering.get(unit) == Some(&Metering::PerResponse);
        cap.iter().filter(metered).find_map(|(unit, limit)| {
            let gauge = self.gauges.get(&unit);
            // Some agents report a response only after its tools have run.
            let silent = (self.reports.max(self.tool_rounds - 1) - gauge.map_or(0, |gauge| gauge.responses)).max(0);
            let each = gauge.map_or(0, |gauge| gauge.dearest).max(least_presumed(unit));
            let spent = total.of(unit).unwrap_or(0);
            (spent.saturating_add(silent.saturating_mul(each)) >= limit).then(|| {
                let mut message =
                    format!("stopped at the cap of {}, with {} reported", unit.show(limit), unit.show(spent));
                if silent > 0 {
                    message += &format!(" and {silent} unreported responses counted as {} each", unit.show(each));
                }
                Error::new(Code::CapReached, message).hint(CAP_HINT)
            })
        })
    }
}

pub const CAP_HINT: &str =
    "The answer so far is kept. Narrow the task, or have the user raise `task_cap` in errand's config.";

fn least_presumed(unit: Unit) -> i64 {
    unit.to_count(match unit {
        Unit::Usd => 0.05,
        Unit::Credits => 1.0,
        Unit::Tokens => 20_000.0,
    })
}

fn entry<'a>(rows: &'a mut BTreeMap<String, Spend>, model: &str) -> &'a mut Spend {
    let model = if rows.len() < MOST_MODELS || rows.contains_key(model) { model } else { "" };
    rows.entry(model.to_owned()).or_default()
}

fn sum(rows: &BTreeMap<String, Spend>) -> Spend {
    rows.values().fold(Spend::default(), |total, spend| total.merge(*spend, i64::saturating_add))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(input: i64, output: i64) -> Spend {
        Spend { input_tokens: Some(input), output_tokens: Some(output), ..Spend::default() }
    }

    fn credits(amount: f64) -> Spend {
        Spend { nano_credits: Some(Unit::Credits.to_count(amount)), ..tokens(1, 1) }
    }

    fn credit_meter() -> (Meter, Cap) {
        let cap = Cap([(Unit::Credits, Unit::Credits.to_count(30.0))].into());
        (Meter::new([(Unit::Credits, Metering::PerResponse)].into()), cap)
    }

    #[test]
    fn totals_and_responses_are_counted_once_even_under_other_names() {
        let mut meter = Meter::default();
        meter.add("opus-2026", tokens(100, 10));
        meter.add("opus-2026", tokens(100, 10));
        let total = Spend { micro_usd: Some(7), ..tokens(100, 10) };
        meter.raise_total("opus", total);
        meter.raise_total("opus", total);
        assert_eq!(meter.by_model("opus"), [("opus".into(), Spend { micro_usd: Some(7), ..tokens(200, 20) })].into());
    }

    #[test]
    fn nothing_reported_is_unknown_and_incomplete() {
        let meter = Meter::default();
        assert_eq!(meter.by_model("m"), [("m".into(), Spend::default())].into());
        assert!(!meter.is_complete());
    }

    #[test]
    fn a_response_without_credits_counts_as_the_dearest_so_far() {
        let (mut meter, cap) = credit_meter();
        meter.add("m", credits(20.0));
        assert_eq!(meter.check(&cap), None);
        meter.add("m", tokens(1, 1));
        assert_eq!(meter.check(&cap).unwrap().code, Code::CapReached);
        assert!(!meter.is_complete());
    }

    #[test]
    fn an_agent_that_reports_nothing_still_reaches_its_cap() {
        let (mut meter, cap) = credit_meter();
        let rounds = (1..100).find(|_| {
            meter.note_tool_round();
            meter.check(&cap).is_some()
        });
        assert_eq!(rounds, Some(31));
    }
}
