//! Holds the version that an agent states against its manifest's.

use semver::Version;

use crate::task::text::label;
use crate::task::{Code, Error, Result};

/// One that cannot be read counts as the oldest, since nothing then shows that the limits hold.
pub fn require(agent: &str, stated: Option<&str>, least: Option<&Version>) -> Result<()> {
    let version = parse(stated);
    let Some(least) = least.filter(|least| version.as_ref().unwrap_or(&Version::new(0, 0, 0)) < *least) else {
        return Ok(());
    };
    let refuse = |found: String| {
        Error::new(Code::UnsupportedVersion, format!("{agent} {found}, and errand's limits need {least} or later"))
    };
    Err(match version {
        Some(version) => refuse(format!("is version {version}")),
        None => refuse(format!("gives its version as `{}`", label(stated.unwrap_or_default()))).hint(
            "Install a release of the agent. To run this build unchecked, set the provider's `min_version` to \"0.0.0\".",
        ),
    })
}

/// Whether it is newer than the tested one, or cannot be read.
pub fn is_untested(stated: Option<&str>, tested: Option<&Version>) -> bool {
    tested.is_some_and(|tested| parse(stated).is_none_or(|version| version.cmp_precedence(tested).is_gt()))
}

fn parse(stated: Option<&str>) -> Option<Version> {
    stated?.trim_start_matches('v').parse().ok()
}
