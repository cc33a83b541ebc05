//! Amounts of tokens, credits and dollars. They are integers everywhere but at the edges.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
    ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Unit {
    Usd,
    Credits,
    Tokens,
}

impl Unit {
    /// Far above any real amount, and low enough that sums of what agents claim cannot overflow.
    const MOST: i64 = 1 << 50;

    fn scale(self) -> f64 {
        match self {
            Self::Usd => 1e6,
            Self::Credits => 1e9,
            Self::Tokens => 1.0,
        }
    }

    /// Whole dollars, credits or tokens as the integer that errand counts in.
    pub fn to_count(self, amount: f64) -> i64 {
        ((amount * self.scale()).round() as i64).clamp(0, Self::MOST)
    }

    pub fn to_amount(self, count: i64) -> f64 {
        count as f64 / self.scale()
    }

    pub fn show(self, count: i64) -> String {
        let amount = self.to_amount(count);
        match self {
            Self::Usd if count % 10_000 == 0 || amount >= 1.0 => format!("${amount:.2}"),
            Self::Usd => format!("${amount:.4}"),
            _ => format!("{} {self}", (amount * 100.0).round() / 100.0),
        }
    }
}

/// What was spent. `None` is unknown, which is not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spend {
    /// Includes `cached_tokens`.
    pub input_tokens: Option<i64>,
    pub output_tokens: Option<i64>,
    pub cached_tokens: Option<i64>,
    pub nano_credits: Option<i64>,
    pub micro_usd: Option<i64>,
}

impl Spend {
    pub fn of(&self, unit: Unit) -> Option<i64> {
        match unit {
            Unit::Usd => self.micro_usd,
            Unit::Credits => self.nano_credits,
            Unit::Tokens => merge(self.input_tokens, self.output_tokens, i64::saturating_add),
        }
    }

    fn has_cost(&self) -> bool {
        self.micro_usd.is_some() || self.nano_credits.is_some()
    }

    /// Tokens were used, and neither dollars nor credits say what they cost.
    fn has_unknown_cost(&self) -> bool {
        !self.has_cost() && self.of(Unit::Tokens).is_some_and(|tokens| tokens > 0)
    }

    /// Combines field by field; a known value beats an unknown one.
    #[must_use]
    pub fn merge(self, other: Self, combine: fn(i64, i64) -> i64) -> Self {
        let field = |ours, theirs| merge(ours, theirs, combine).map(|count| count.max(0));
        Self {
            input_tokens: field(self.input_tokens, other.input_tokens),
            output_tokens: field(self.output_tokens, other.output_tokens),
            cached_tokens: field(self.cached_tokens, other.cached_tokens),
            nano_credits: field(self.nano_credits, other.nano_credits),
            micro_usd: field(self.micro_usd, other.micro_usd),
        }
    }
}

fn merge(ours: Option<i64>, theirs: Option<i64>, combine: fn(i64, i64) -> i64) -> Option<i64> {
    ours.into_iter().chain(theirs).reduce(combine)
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        *self = self.merge(other, i64::saturating_add);
    }
}

/// Spend as results and reports show it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(into = "UsageFigures")]
pub struct Usage {
    pub spend: Spend,
    /// The dollars are a list price, and a subscription paid.
    pub usd_is_estimate: bool,
    /// More may have been spent: the agent was interrupted or did not report, or a sum leaves out an unknown cost.
    pub incomplete: bool,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        let hides_unknown_cost = (self.spend.has_cost() && other.spend.has_unknown_cost())
            || (self.spend.has_unknown_cost() && other.spend.has_cost());
        self.spend += other.spend;
        self.usd_is_estimate |= other.usd_is_estimate;
        self.incomplete |= other.incomplete || hides_unknown_cost;
    }
}

/// Usage as JSON. Null is unknown, which is not zero.
#[derive(Serialize, ToSchema)]
pub struct UsageFigures {
    input_tokens: Option<i64>,
    output_tokens: Option<i64>,
    cached_tokens: Option<i64>,
    credits: Option<f64>,
    usd: Option<f64>,
    usd_is_estimate: bool,
    incomplete: bool,
}

impl From<Usage> for UsageFigures {
    fn from(Usage { spend, usd_is_estimate, incomplete }: Usage) -> Self {
        let amount = |unit: Unit| spend.of(unit).map(|count| unit.to_amount(count));
        let Spend { input_tokens, output_tokens, cached_tokens, .. } = spend;
        let credits = amount(Unit::Credits);
        let usd = amount(Unit::Usd);
        Self { input_tokens, output_tokens, cached_tokens, credits, usd, usd_is_estimate, incomplete }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known: Vec<String> = [Unit::Tokens, Unit::Credits, Unit::Usd]
            .into_iter()
            .filter_map(|unit| {
                let note = if unit == Unit::Usd && self.usd_is_estimate { " (estimate)" } else { "" };
                Some(unit.show(self.spend.of(unit)?) + note)
            })
            .collect();
        match (known.is_empty(), self.incomplete) {
            (true, _) => formatter.write_str("usage unknown"),
            (false, true) => write!(formatter, "at least {}", known.join(", ")),
            (false, false) => formatter.write_str(&known.join(", ")),
        }
    }
}

/// A limit in any of the units, written like `{ usd = 5 }`. Empty means no limit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<Unit, f64>", into = "BTreeMap<Unit, f64>")]
pub struct Cap(pub BTreeMap<Unit, i64>);

impl PartialSchema for Cap {
    fn schema() -> RefOr<Schema> {
        let mut schema = ObjectBuilder::new().description(Some("A limit in any of the units. Empty means no limit."));
        for unit in Unit::VARIANTS {
            schema = schema.property(unit.to_string(), ObjectBuilder::new().schema_type(Type::Number));
        }
        schema.into()
    }
}

impl ToSchema for Cap {}

impl Cap {
    pub fn iter(&self) -> impl Iterator<Item = (Unit, i64)> + '_ {
        self.0.iter().map(|(unit, count)| (*unit, *count))
    }

    pub fn lower(&mut self, unit: Unit, count: i64) {
        self.0.entry(unit).and_modify(|cap| *cap = count.min(*cap)).or_insert(count);
    }
}

impl TryFrom<BTreeMap<Unit, f64>> for Cap {
    type Error = String;

    fn try_from(amounts: BTreeMap<Unit, f64>) -> Result<Self, String> {
        let count = |(unit, amount): (Unit, f64)| {
            if amount.is_finite() && amount >= 0.0 {
                Ok((unit, unit.to_count(amount)))
            } else {
                Err(format!("{unit} = {amount} is not an amount of zero or more"))
            }
        };
        amounts.into_iter().map(count).collect::<Result<_, _>>().map(Self)
    }
}

/// As on the command line: `usd=1,tokens=500000`.
impl std::str::FromStr for Cap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut amounts = BTreeMap::<Unit, f64>::new();
        for entry in text.split(',') {
            let (unit, amount) = entry.split_once('=').ok_or("write it like usd=1")?;
            let unit = super::text::parse_name(unit.trim())?;
            amounts.insert(unit, amount.trim().parse().map_err(|_| format!("`{amount}` is not a number"))?);
        }
        amounts.try_into()
    }
}

impl From<Cap> for BTreeMap<Unit, f64> {
    fn from(cap: Cap) -> Self {
        cap.iter().map(|(unit, count)| (unit, unit.to_amount(count))).collect()
    }
}

/// One of a subscription's own limits, as its vendor last reported it.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct PlanWindow {
    /// The vendor's name for it, such as `five_hour`.
    pub name: String,
    pub used_percent: Option<f64>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub resets_at: Option<Timestamp>,
    /// The vendor refuses requests until the reset.
    pub exhausted: bool,
    /// Set when it limits only the models whose names hold this word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}
