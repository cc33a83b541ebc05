//! A conversation's options as ACP's session config options.

use serde::Deserialize;
use serde_json::{Value, json};
use strum::VariantArray;

use super::{Door, Session};
use crate::policy::options::Menu;
use crate::task::{Conversation, Error, OptionName, Result, text};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Choice {
    config_id: String,
    value: String,
}

impl Door {
    pub(super) async fn config_options(&self, conversation: &Conversation) -> Result<Value> {
        let models = self.models(&conversation.provider).await?;
        let config = self.router.config()?;
        let menu = self.router.conversations().menu(conversation, &config, &models)?;
        Ok(OptionName::VARIANTS.iter().map(|name| select(&menu, *name)).collect())
    }

    pub(super) async fn set_option(&self, session: &Session, choice: Choice) -> Result<Value> {
        let name = choice.config_id.parse().map_err(|_| {
            let known: Vec<String> = OptionName::VARIANTS.iter().map(OptionName::to_string).collect();
            let message = format!("there is no option `{}`", text::label(&choice.config_id));
            Error::invalid(message, format!("Choose one of {}.", known.join(", ")))
        })?;
        let conversation = self.router.conversations().find(&session.conversation)?;
        let models = self.models(&conversation.provider).await?;
        self.router.conversations().choose_option(&conversation, &models, (name, &choice.value), &session.caller)?;
        Ok(json!({"configOptions": self.config_options(&conversation).await?}))
    }
}

fn select(menu: &Menu, name: OptionName) -> Value {
    let (title, category) = match name {
        OptionName::Model => ("Model", "model"),
        OptionName::Effort => ("Effort", "thought_level"),
        OptionName::Access => ("Access", "mode"),
        OptionName::Approvals => ("Approvals", "_approvals"),
    };
    let describe = |value: &str| match (name, value) {
        (OptionName::Model | OptionName::Effort, "default") => Some("As errand's config and the agent have it"),
        (OptionName::Model, _) => menu.models.iter().find(|model| model.id == value).map(|model| &*model.description),
        (OptionName::Access, "none") => Some("Answer, with no tools"),
        (OptionName::Access, "read") => Some("Read the directory and change nothing"),
        (OptionName::Access, _) => Some("Also edit files and run confined commands"),
        (OptionName::Approvals, "ask") => Some("Ask about what the access does not allow"),
        (OptionName::Approvals, _) => Some("Reject what the access does not allow"),
        (OptionName::Effort, _) => None,
    };
    let entry = |value: &String| json!({"value": value, "name": value, "description": describe(value)});
    json!({
        "id": name.to_string(),
        "name": title,
        "category": category,
        "type": "select",
        "currentValue": menu.current(name),
        "options": menu.values(name).iter().map(entry).collect::<Value>(),
    })
}
