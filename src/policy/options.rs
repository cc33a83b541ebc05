//! Which values a conversation's options may take.

use super::Model;
use super::capabilities::Capabilities;
use super::spec::Candidate;
use crate::config::Provider;
use crate::task::{Access, Approvals, Caller, Error, OptionName, Result, TaskOptions, text};

/// Stands for a model or an effort that is left to the config and the agent.
const DEFAULT: &str = "default";

/// A conversation's options, with what there is to choose from.
pub struct Menu<'a> {
    /// The conversation's provider, or those of a route that is not yet settled. Never empty.
    pub providers: Vec<&'a Provider>,
    pub capabilities_of: fn(&Provider) -> Capabilities,
    pub models: &'a [Model],
    pub options: TaskOptions,
}

impl Menu<'_> {
    pub fn current(&self, name: OptionName) -> String {
        match name {
            OptionName::Model => self.options.model.as_deref().unwrap_or(DEFAULT).into(),
            OptionName::Effort => self.options.effort.as_deref().unwrap_or(DEFAULT).into(),
            OptionName::Access => access(&self.options, &self.providers).to_string(),
            OptionName::Approvals => self.options.approvals.unwrap_or(self.providers[0].approvals).to_string(),
        }
    }

    /// The current value is always among them.
    pub fn values(&self, name: OptionName) -> Vec<String> {
        let mut values: Vec<String> = match name {
            OptionName::Model => or_default(self.models.iter().map(|model| &model.id)),
            OptionName::Effort => or_default(self.efforts().iter()),
            OptionName::Approvals => [Approvals::Reject, Approvals::Ask].map(|mode| mode.to_string()).into(),
            OptionName::Access => {
                let levels = [Access::None, Access::Read, Access::Write].into_iter();
                levels.filter(|level| *level <= most_access(&self.providers)).map(|level| level.to_string()).collect()
            }
        };
        values.extend(Some(self.current(name)).filter(|current| !values.contains(current)));
        values
    }

    /// Agents take models that they do not list, so only the other options are held to their values.
    pub fn choose(&mut self, name: OptionName, value: &str, caller: &Caller) -> Result<()> {
        let unknown = || {
            let hint = format!("Choose one of {}.", self.values(name).join(", "));
            Error::invalid(format!("`{}` is not a value of {name}", text::label(value)), hint)
        };
        let named = (value != DEFAULT).then(|| value.to_owned());
        match name {
            OptionName::Model => {
                self.options.model = named;
                let efforts = self.efforts();
                self.options.effort.take_if(|effort| !efforts.contains(effort));
            }
            OptionName::Effort if !self.values(name).iter().any(|known| known == value) => return Err(unknown()),
            OptionName::Effort => self.options.effort = named,
            OptionName::Access => self.options.access = Some(value.parse().map_err(|_| unknown())?),
            OptionName::Approvals => self.options.approvals = Some(value.parse().map_err(|_| unknown())?),
        }
        super::check_options(&self.options)?;
        for provider in &self.providers {
            Candidate::new(provider, (self.capabilities_of)(provider), None, &self.options, caller)?;
        }
        Ok(())
    }

    fn efforts(&self) -> Vec<String> {
        let [provider] = self.providers[..] else { return Vec::new() };
        let chosen = self.options.model.as_ref().or(provider.model.as_ref());
        let model = self.models.iter().find(|model| chosen.map_or(model.is_default, |id| model.id == *id));
        model.map(|model| &model.efforts).filter(|efforts| !efforts.is_empty()).unwrap_or(&provider.efforts).clone()
    }
}

/// What was chosen, as far as today's config allows it.
pub fn access(options: &TaskOptions, providers: &[&Provider]) -> Access {
    let default = providers.iter().map(|provider| provider.default_access).min();
    options.access.or(default).unwrap_or(Access::None).min(most_access(providers))
}

fn most_access(providers: &[&Provider]) -> Access {
    providers.iter().map(|provider| provider.max_access).min().unwrap_or(Access::None)
}

fn or_default<'a>(values: impl Iterator<Item = &'a String>) -> Vec<String> {
    [DEFAULT.to_owned()].into_iter().chain(values.filter(|value| *value != DEFAULT).cloned()).collect()
}
