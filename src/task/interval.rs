//! A length of time, as people write it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_with::SerializeDisplay;
use utoipa::ToSchema;

/// A length of time, written like `90s`, `30m` or `1h 30m`. A bare number counts seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, ToSchema)]
#[schema(value_type = String, examples("10m"))]
pub struct Interval(pub Duration);

impl Interval {
    /// Keeps arithmetic on clocks from overflowing.
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);
}

impl FromStr for Interval {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let duration = match text.parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text).ok(),
        };
        duration
            .filter(|duration| *duration <= Self::LONGEST)
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a length of time such as 90s, 30m or 2h"))
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(formatter)
    }
}

impl<'de> Deserialize<'de> for Interval {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(serde::de::Error::custom)
    }
}
