//! Conversations for a client that holds them open: finding them again, their options, and their turns.

use std::path::Path;

use super::{Conversations, FollowUp};
use crate::agent;
use crate::config::{Config, Provider};
use crate::planner::Planner;
use crate::policy::options::{self, Menu};
use crate::policy::spec::KeptThread;
use crate::policy::{Model, tools, workspace_plan};
use crate::task::{
    Access, Caller, Code, Conversation, Error, OptionName, Result, State, Task, TaskOptions, Workspace, text,
};

impl Conversations<'_> {
    /// The provider or route that this name stands for, or that is used when there is none.
    pub fn provider_name(self, name: Option<&str>) -> Result<String> {
        let config = self.context.config()?;
        let name = name.map(|name| config.full_name(name)).or(config.general.default_provider.as_deref());
        let providers = self.providers_behind(name, &config)?;
        Ok(name.unwrap_or(&providers[0].name).to_owned())
    }

    /// The conversations with this provider or route, the most recently used first.
    pub fn list_with(self, name: &str, cwd: Option<&Path>) -> Result<Vec<Conversation>> {
        let config = self.context.config()?;
        let providers = self.providers_behind(Some(name), &config)?;
        let mut conversations = self.list(None, cwd)?;
        conversations.retain(|one| one.provider == name || providers.iter().any(|known| known.name == one.provider));
        Ok(conversations)
    }

    /// The conversation with exactly this id, provider and directory.
    pub fn reopen(self, id: &str, name: &str, cwd: &Path, caller: &Caller) -> Result<Conversation> {
        let cwd = Planner::new(self.context, caller)?.directory(Some(cwd))?;
        self.list_with(name, Some(&cwd))?.into_iter().find(|one| one.id == id).ok_or_else(|| {
            Error::new(Code::NotFound, format!("{name} has no conversation `{}` in {}", text::label(id), cwd.display()))
                .hint("`errand conversations` lists those that there are.")
        })
    }

    /// The turn that has not ended, if there is one.
    pub fn running_turn(self, conversation: &str) -> Result<Option<Task>> {
        Ok(self.latest_turn(conversation)?.filter(|task| !task.state.is_final()))
    }

    /// What was last chosen for the conversation. Until then, what it began with or its latest turn ran with.
    pub fn options(self, conversation: &Conversation) -> Result<TaskOptions> {
        let chosen = self.context.store()?.options(&conversation.id)?;
        let options = match (chosen, self.latest_turn(&conversation.id)?) {
            (Some(chosen), _) => chosen,
            (None, Some(turn)) => {
                let ran_with = self.context.store()?.request(turn.seq)?.options;
                TaskOptions { access: Some(turn.access), ..chosen_part(&ran_with) }
            }
            (None, None) => conversation.beginning.options.clone(),
        };
        let config = self.context.config()?;
        let access = options::access(&options, &self.providers_behind(Some(&conversation.provider), &config)?);
        Ok(TaskOptions { access: Some(access), ..options })
    }

    pub fn menu<'a>(self, conversation: &Conversation, config: &'a Config, models: &'a [Model]) -> Result<Menu<'a>> {
        let providers = self.providers_behind(Some(&conversation.provider), config)?;
        Ok(Menu { providers, capabilities_of: agent::capabilities, models, options: self.options(conversation)? })
    }

    pub fn choose_option(
        self,
        conversation: &Conversation,
        models: &[Model],
        (name, value): (OptionName, &str),
        caller: &Caller,
    ) -> Result<()> {
        let config = self.context.config()?;
        let mut menu = self.menu(conversation, &config, models)?;
        self.context.store()?.change_option(&conversation.id, name, |stored| {
            // Another process may have chosen since the menu was made.
            if let Some(stored) = stored {
                let access = options::access(&stored, &menu.providers);
                menu.options = TaskOptions { access: Some(access), ..stored };
            }
            menu.choose(name, value, caller)?;
            Ok(menu.options)
        })
    }

    /// A conversation with these options and no turn yet.
    pub async fn open_session(self, provider: &str, options: TaskOptions, caller: &Caller) -> Result<Conversation> {
        self.open_with(Some(provider), options, FollowUp::InSession, caller).await
    }

    /// A branch with the source's options, after one of its turns or else after the latest.
    pub async fn branch(self, source: &Conversation, turn: Option<String>, caller: &Caller) -> Result<Conversation> {
        if let Some(turn) = &turn
            && !self.turns(source)?.iter().any(|task| task.id == *turn)
        {
            return Err(Error::new(Code::NotFound, format!("{} has no turn `{}`", source.id, text::label(turn)))
                .hint("Name one of its tasks, or none for the latest."));
        }
        let options = TaskOptions { fork: Some(turn.unwrap_or(source.id.clone())), ..self.options(source)? };
        let follow_up =
            if self.edits_in_place(source, caller)? { FollowUp::BranchInPlace } else { FollowUp::InSession };
        self.open_with(None, options, follow_up, caller).await
    }

    /// Whether `write` would edit the user's own files: where that is granted, unless the conversation has a copy.
    pub fn edits_in_place(self, conversation: &Conversation, caller: &Caller) -> Result<bool> {
        let latest = self.latest_turn(&conversation.id)?;
        let workspace = latest.map_or(conversation.beginning.workspace.clone(), |turn| turn.workspace);
        let is_copy = |workspace: Workspace| !workspace.is_in_place() && crate::workspace::goes_on(&workspace);
        let is_granted =
            workspace_plan::may_edit_in_place(conversation.cwd.as_deref(), caller, &*self.context.config()?);
        Ok(is_granted && !workspace.is_some_and(is_copy))
    }

    /// Whether the caller may give the conversation's agent an MCP server of this name.
    pub fn takes_server(self, conversation: &Conversation, name: &str, caller: &Caller) -> Result<bool> {
        let config = self.context.config()?;
        let providers = self.providers_behind(Some(&conversation.provider), &config)?;
        Ok(providers.iter().all(|provider| tools::takes_from_client(provider, caller, name)))
    }

    /// The options of the conversation's next turn.
    pub fn next_turn(self, conversation: &Conversation, images: Vec<String>, caller: &Caller) -> Result<TaskOptions> {
        let options = self.options(conversation)?;
        let in_place = options.access == Some(Access::Write) && self.edits_in_place(conversation, caller)?;
        Ok(TaskOptions { continue_from: Some(conversation.id.clone()), in_place, images, ..options })
    }

    /// Whether these options leave a model or an effort to the default, where the thread may have had another.
    pub(super) fn returns_to_default(self, thread: &KeptThread, options: &TaskOptions) -> Result<bool> {
        let store = self.context.store()?;
        // An agent may resume on the model that last answered, so a stopped or failed turn settles nothing.
        for turn in store.turns(&thread.conversation.id)?.iter().rev() {
            let earlier = store.request(turn.seq)?.options;
            let drops_model = earlier.model.is_some() && options.model.is_none();
            let drops_effort = earlier.effort.is_some() && options.effort.is_none();
            if drops_model || drops_effort {
                return Ok(true);
            }
            if turn.state == State::Succeeded {
                return Ok(false);
            }
        }
        // An imported or forked thread brings its own.
        Ok(thread.purpose.thread().is_some())
    }

    async fn open_with(
        self,
        provider: Option<&str>,
        options: TaskOptions,
        follow_up: FollowUp,
        caller: &Caller,
    ) -> Result<Conversation> {
        let chosen = chosen_part(&options);
        let conversation = self.open(provider, options, follow_up, caller).await?;
        self.context.store()?.put_options(&conversation.id, &chosen)?;
        Ok(conversation)
    }

    fn providers_behind<'a>(self, name: Option<&str>, config: &'a Config) -> Result<Vec<&'a Provider>> {
        self.context.check_depth()?;
        Ok(self.context.choose(name, config)?.providers)
    }
}

/// What holds for every turn of a session.
fn chosen_part(options: &TaskOptions) -> TaskOptions {
    TaskOptions { approvals: options.approvals, ..options.handed_on() }
}
