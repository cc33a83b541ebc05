//! Adds up what one agent reports, and says when it has reached its cap.

use std::collections::BTreeMap;

use super::unpriced::UnpricedTokens;
use crate::config::Metering;
use crate::task::{Cap, Code, Error, Spend, Unit};

/// An agent cannot grow the ledger by naming ever more models.
const MOST_MODELS: usize = 32;
/// More tool calls than one response plausibly makes.
const MOST_CALLS_PER_RESPONSE: i64 = 32;

#[derive(Default)]
pub struct Meter {
    metering: BTreeMap<Unit, Metering>,
    /// The sum of per-response reports, by model.
    summed: BTreeMap<String, Spend>,
    /// The agent's own running totals, by model. They cover the same responses.
    totals: BTreeMap<String, Spend>,
    gauges: BTreeMap<Unit, Gauge>,
    reports: i64,
    has_output: bool,
    has_called_tools: bool,
    quiet: Quiet,
    unpriced: UnpricedTokens,
}

/// What the agent has done since it last reported.
#[derive(Default)]
struct Quiet {
    /// Rounds of tool calls that are taken for a response each.
    rounds: i64,
    /// Rounds with no words before them, which may be one response's calls run one after another.
    wordless_rounds: i64,
    has_spoken: bool,
}

#[derive(Clone, Copy, Default)]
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
        self.unpriced.add(spend);
        if spend.output_tokens.is_some() || spend.of(Unit::Tokens).is_none() {
            self.reports += 1;
            self.quiet = Quiet::default();
            self.count(spend, |responses| responses + 1);
        }
    }

    /// A running total. Hearing it again changes nothing.
    pub fn raise_total(&mut self, model: &str, total: Spend) {
        let before = *entry(&mut self.totals, model);
        let after = before.merge(total, i64::max);
        *entry(&mut self.totals, model) = after;
        if after != before {
            self.quiet = Quiet::default();
        }
        if total.micro_usd.is_some() {
            self.unpriced.clear();
        }
        let reports = self.reports;
        self.count(after.merge(before, i64::saturating_sub), |_| reports);
    }

    /// The model wrote or thought something.
    pub fn note_output(&mut self) {
        self.has_output = true;
        self.quiet.has_spoken = true;
    }

    /// A tool call began while none was open.
    pub fn note_tool_round(&mut self) {
        self.has_called_tools = true;
        let quiet = &mut self.quiet;
        if std::mem::take(&mut quiet.has_spoken) || quiet.rounds == 0 || self.gauges.is_empty() {
            quiet.rounds += 1;
        } else {
            quiet.wordless_rounds += 1;
            quiet.rounds += i64::from(quiet.wordless_rounds > MOST_CALLS_PER_RESPONSE);
        }
    }

    /// Whether there is any sign that a model responded.
    pub fn has_responded(&self) -> bool {
        self.has_output || self.has_called_tools || !self.summed.is_empty()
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
        let in_responses = sum(&self.summed);
        let in_totals = sum(&self.totals);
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
        let is_whole = |unit: &Unit| self.metering.get(unit) == Some(&Metering::AtEnd) || self.silence(*unit).0 == 0;
        // Such an agent may have reported its last response only.
        let is_unvouched = !self.metering.contains_key(&Unit::Tokens) && self.has_called_tools && self.reports == 1;
        !self.gauges.is_empty() && self.gauges.keys().all(is_whole) && !is_unvouched
    }

    /// How many responses came without this unit, and what each is taken to cost: as much as the dearest so far.
    fn silence(&self, unit: Unit) -> (i64, i64) {
        let Gauge { responses, dearest } = self.gauges.get(&unit).copied().unwrap_or_default();
        // One round belongs to the last report, or to one that comes only after its tools have run.
        ((self.reports - responses).max(0) + (self.quiet.rounds - 1).max(0), dearest.max(least_presumed(unit)))
    }

    fn is_per_response(&self, unit: Unit) -> bool {
        self.metering.get(&unit) == Some(&Metering::PerResponse)
    }

    /// What may have been spent of the cap without being reported, if the agent ended now.
    pub fn unreported(&self, cap: &Cap) -> Cap {
        Cap(cap.iter().map(|(unit, limit)| (unit, self.unreported_in(unit, limit))).collect())
    }

    fn unreported_in(&self, unit: Unit, limit: i64) -> i64 {
        if self.is_per_response(unit) {
            let (silent, each) = self.silence(unit);
            return silent.saturating_mul(each);
        }
        let (silent_responses, _) = self.silence(Unit::Tokens);
        if unit == Unit::Usd
            && let Some(bound) = self.unpriced.most_micro_usd(silent_responses)
        {
            return bound.min(limit);
        }
        let is_missing = self.has_responded() && !self.gauges.contains_key(&unit);
        if is_missing { limit } else { 0 }
    }

    /// The error to stop with, once a cap that errand meters is reached. Silence does not lift the cap.
    pub fn check(&self, cap: &Cap) -> Option<Error> {
        let total = sum(&self.summed).merge(sum(&self.totals), i64::max);
        cap.iter().filter(|(unit, _)| self.is_per_response(*unit)).find_map(|(unit, limit)| {
            let spent = total.of(unit).unwrap_or(0);
            let (silent, each) = self.silence(unit);
            (spent.saturating_add(silent.saturating_mul(each)) >= limit).then(|| {
                let mut message =
                    format!("stopped at the cap of {}, with {} reported", unit.show(limit), unit.show(spent));
                if silent > 0 {
                    message += &format!(" and {silent} unreported responses counted as {} each", unit.show(each));
                }
                Error::new(Code::CapReached, message)
            })
        })
    }
}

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
        (Meter::new([Unit::Credits, Unit::Tokens].map(|unit| (unit, Metering::PerResponse)).into()), cap)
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
    fn dollars_that_come_only_at_the_end_are_bounded_by_the_tokens_until_then() {
        let mut meter = Meter::new([(Unit::Tokens, Metering::PerResponse), (Unit::Usd, Metering::AtEnd)].into());
        let cap = Cap([(Unit::Usd, 5_000_000)].into());
        let held = |meter: &Meter| meter.unreported(&cap).0[&Unit::Usd];
        assert_eq!(held(&meter), 0);
        meter.note_output();
        assert_eq!(held(&meter), 5_000_000, "a response without tokens could have cost anything");

        // This response is $0.12 at the top prices, and the one in flight $1.20 more than that.
        let response = Spend { cached_tokens: Some(10_000), ..tokens(11_000, 1_000) };
        meter.add("m", response);
        assert_eq!(held(&meter), 1_440_000);
        meter.raise_total("m", Spend { micro_usd: Some(20_000), ..response });
        assert_eq!(held(&meter), 0);
        meter.add("m", response);
        assert_eq!(held(&meter), 1_440_000, "an earlier turn's dollars do not cover this one");
        meter.add("m", tokens(0, 100_000));
        assert_eq!(held(&meter), 5_000_000);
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
    fn one_responses_calls_in_a_row_cost_nothing_more_and_a_second_silent_response_does() {
        let (mut meter, cap) = credit_meter();
        meter.add("m", credits(20.0));
        (0..20).for_each(|_| meter.note_tool_round());
        assert!(meter.check(&cap).is_none() && meter.is_complete());
        meter.note_output();
        meter.note_tool_round();
        assert_eq!(meter.check(&cap).unwrap().code, Code::CapReached);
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
