//! A generous bound on what tokens have cost, for an agent that may be killed before it reports its dollars.

use crate::task::{Spend, Unit};

// Dollars for a million tokens, at the dearest standard list prices among Claude's models.
/// Input that is written to the cache for an hour, which costs twice as much as plain input.
const FRESH_INPUT_PRICE: f64 = 30.0;
const CACHED_INPUT_PRICE: f64 = 1.5;
const OUTPUT_PRICE: f64 = 75.0;

/// What a response whose end was not seen is taken to have written.
const UNSEEN_OUTPUT_TOKENS: i64 = 16_000;

/// The tokens that an agent has reported since it last said what they cost, at the top prices.
#[derive(Default)]
pub struct UnpricedTokens {
    /// `None` if there are no such tokens.
    micro_usd: Option<i64>,
    dearest_report: i64,
}

impl UnpricedTokens {
    pub fn add(&mut self, spend: Spend) {
        if spend.micro_usd.is_some() || spend.of(Unit::Tokens).is_none() {
            return;
        }
        let cost = top_cost(spend);
        self.micro_usd = Some(self.micro_usd.unwrap_or(0).saturating_add(cost));
        self.dearest_report = self.dearest_report.max(cost);
    }

    /// The agent has reported the dollars for all that it has done.
    pub fn clear(&mut self) {
        self.micro_usd = None;
    }

    /// Their cost, with that of the responses that reported nothing and of one more in flight.
    pub fn most_micro_usd(&self, silent_responses: i64) -> Option<i64> {
        let reported = self.micro_usd?;
        let unseen_output = Spend { output_tokens: Some(UNSEEN_OUTPUT_TOKENS), ..Spend::default() };
        let each_unseen = self.dearest_report + top_cost(unseen_output);
        let unseen = each_unseen.saturating_mul(silent_responses + 1);
        Some(reported.saturating_add(unseen))
    }
}

fn top_cost(spend: Spend) -> i64 {
    let millions = |tokens: Option<i64>| tokens.unwrap_or(0).max(0) as f64 / 1e6;
    let cached = millions(spend.cached_tokens);
    let fresh = (millions(spend.input_tokens) - cached).max(0.0);
    let output = millions(spend.output_tokens);
    Unit::Usd.to_count(fresh * FRESH_INPUT_PRICE + cached * CACHED_INPUT_PRICE + output * OUTPUT_PRICE)
}
