//! Conversations for a client that holds them open: finding them again, their options, and their turns.

use std::path::Path;

use super::Router;
use crate::config::{Config, Provider};
use crate::policy::options::{self, Menu};
use crate::policy::{self, Model, tools, writing};
use crate::task::{
    Access, Caller, Code, Conversation, Error, OptionName, Options, Request, Result, Task, Workspace, text,
};

impl Router {
    /// The provider or route that this name stands for, or that is used when there is none.
    pub fn provider_name(&self, name: Option<&str>) -> Result<String> {
        let config = self.config()?;
        let name = name.or(config.general.default_provider.as_deref());
        let providers = self.providers_behind(name, &config)?;
        Ok(name.unwrap_or(&providers[0].name).to_owned())
    }

    /// Starts the agent to ask it. Fails as a task would if it is not ready. A route has no models of its own.
    pub async fn models(&self, name: &str) -> Result<Vec<Model>> {
        let mut checkups = self.check_up(&[name.to_owned()]).await?;
        match checkups.iter().position(|checkup| checkup.ready) {
            Some(at) if checkups[at].provider == name => Ok(checkups.swap_remove(at).models),
            Some(_) => Ok(Vec::new()),
            None => Err(checkups.into_iter().find_map(|one| one.error).unwrap_or(policy::no_provider_left(&[]))),
        }
    }

    /// The conversations with this provider or route, the most recently used first.
    pub fn conversations_with(&self, name: &str, cwd: Option<&Path>) -> Result<Vec<Conversation>> {
        let config = self.config()?;
        let providers = self.providers_behind(Some(name), &config)?;
        let mut conversations = self.conversations(None, cwd)?;
        conversations.retain(|one| one.provider == name || providers.iter().any(|known| known.name == one.provider));
        Ok(conversations)
    }

    /// The conversation with exactly this id, provider and directory.
    pub fn reopen(&self, id: &str, name: &str, cwd: &Path, caller: &Caller) -> Result<Conversation> {
        let cwd = self.directory(Some(cwd), caller, &*self.config()?)?;
        self.conversations_with(name, Some(&cwd))?.into_iter().find(|one| one.id == id).ok_or_else(|| {
            Error::new(Code::NotFound, format!("{name} has no conversation `{}` in {}", text::label(id), cwd.display()))
                .hint("`errand conversations` lists those that there are.")
        })
    }

    /// The turn that has not ended, if there is one.
    pub fn running_turn(&self, conversation: &str) -> Result<Option<Task>> {
        Ok(self.latest_turn(conversation)?.filter(|task| !task.state.is_final()))
    }

    /// What was last chosen for the conversation. Until then, what it began with or its latest turn ran with.
    pub fn options(&self, conversation: &Conversation) -> Result<Options> {
        let (chosen, begun) = (self.store()?.options(&conversation.id)?, conversation.beginning.settings.clone());
        let options = match (chosen, self.latest_turn(&conversation.id)?) {
            (Some(chosen), _) => chosen,
            (None, Some(turn)) => {
                Options { access: Some(turn.access), ..Options::of(self.store()?.request(turn.seq)?) }
            }
            (None, None) => Options { model: begun.model, effort: begun.effort, access: begun.access, approvals: None },
        };
        let config = self.config()?;
        let access = options::access(&options, &self.providers_behind(Some(&conversation.provider), &config)?);
        Ok(Options { access: Some(access), ..options })
    }

    pub fn menu<'a>(&self, conversation: &Conversation, config: &'a Config, models: &'a [Model]) -> Result<Menu<'a>> {
        let providers = self.providers_behind(Some(&conversation.provider), config)?;
        Ok(Menu { providers, models, options: self.options(conversation)? })
    }

    pub fn choose_option(
        &self,
        conversation: &Conversation,
        models: &[Model],
        (name, value): (OptionName, &str),
        caller: &Caller,
    ) -> Result<()> {
        let config = self.config()?;
        let mut menu = self.menu(conversation, &config, models)?;
        menu.choose(name, value, caller)?;
        self.store()?.put_options(&conversation.id, &menu.options)
    }

    /// A conversation with these options and no turn yet.
    pub async fn open_with(&self, request: Request, options: Options, caller: &Caller) -> Result<Conversation> {
        let conversation = self.open_conversation(options.clone().onto(request), caller).await?;
        self.store()?.put_options(&conversation.id, &options).map(|()| conversation)
    }

    /// A branch with the source's options, after one of its turns or else after the latest.
    pub async fn branch(&self, source: &Conversation, turn: Option<String>, caller: &Caller) -> Result<Conversation> {
        if let Some(turn) = &turn
            && !self.turns(source)?.iter().any(|task| task.id == *turn)
        {
            return Err(Error::new(Code::NotFound, format!("{} has no turn `{}`", source.id, text::label(turn)))
                .hint("Name one of its tasks, or none for the latest."));
        }
        let mut request = Request { fork: Some(turn.unwrap_or(source.id.clone())), ..Request::default() };
        request.lookups.forks_in_place = self.edits_in_place(source, caller)?;
        self.open_with(request, self.options(source)?, caller).await
    }

    /// Whether `write` would edit the user's own files: where that is granted, unless the conversation has a copy.
    pub fn edits_in_place(&self, conversation: &Conversation, caller: &Caller) -> Result<bool> {
        let latest = self.latest_turn(&conversation.id)?;
        let workspace = latest.map_or(conversation.beginning.settings.workspace.clone(), |turn| turn.workspace);
        let is_copy = |workspace: Workspace| !workspace.is_in_place() && workspace.root().exists();
        let is_granted = writing::may_edit_in_place(conversation.cwd.as_deref(), caller, &*self.config()?);
        Ok(is_granted && !workspace.is_some_and(is_copy))
    }

    /// Whether the caller may give the conversation's agent an MCP server of this name.
    pub fn takes_server(&self, conversation: &Conversation, name: &str, caller: &Caller) -> Result<bool> {
        let config = self.config()?;
        let providers = self.providers_behind(Some(&conversation.provider), &config)?;
        Ok(providers.iter().all(|provider| tools::takes_from_client(provider, caller, name)))
    }

    /// Starts the request as the conversation's next turn, with the conversation's options.
    pub async fn start_turn(&self, conversation: &Conversation, request: Request, caller: &Caller) -> Result<Task> {
        let options = self.options(conversation)?;
        let in_place = options.access == Some(Access::Write) && self.edits_in_place(conversation, caller)?;
        let request = Request { continue_from: Some(conversation.id.clone()), in_place, ..options.onto(request) };
        self.start(request, caller).await
    }

    fn providers_behind<'a>(&self, name: Option<&str>, config: &'a Config) -> Result<Vec<&'a Provider>> {
        self.check_depth()?;
        let providers =
            self.choose(&Request { provider: name.map(String::from), ..Request::default() }, config)?.providers;
        if providers.is_empty() { Err(policy::no_provider_left(&[])) } else { Ok(providers) }
    }
}
