//! `threads`, `import`, `conversations` and `history`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::output::{self, Output};
use super::screen::{PLAIN, Screen};
use super::{Exit, caller};
use crate::router::Router;
use crate::task::{Conversation, NativeThread, Result, text};

const LISTED_TITLE_BYTES: usize = 60;

#[derive(Args)]
pub struct Place {
    /// The agent to ask [default: default_provider, or the first agent installed]
    #[arg(short, long)]
    provider: Option<String>,
    /// The directory of the threads [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
}

#[derive(Args)]
pub struct Import {
    #[command(flatten)]
    place: Place,
    /// Ids from `errand threads`, or enough of their start to be unique
    #[arg(required_unless_present = "all", value_name = "THREAD")]
    threads: Vec<String>,
    /// Every thread of the directory
    #[arg(long, conflicts_with = "threads")]
    all: bool,
}

#[derive(Args)]
pub struct Only {
    /// Only this provider's
    #[arg(short, long)]
    provider: Option<String>,
    /// Only those of this directory
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
}

pub async fn threads(router: &Router, place: Place, output: Output) -> Result<Exit> {
    let listed = router.conversations().threads(place.provider.as_deref(), place.cwd.as_deref(), &caller()).await?;
    if listed.threads.is_empty() && !output.json {
        output::note(format_args!("{} has no threads for {}.", listed.provider, listed.cwd.display()));
        return Ok(Exit::Success);
    }
    let row = |thread: &NativeThread| {
        [
            thread.thread_id.clone(),
            thread.updated_at.map(text::local_time).unwrap_or_default(),
            thread.conversation_id.clone().unwrap_or_default(),
            text::cut(&thread.title, LISTED_TITLE_BYTES).into(),
        ]
    };
    let header = ["THREAD", "LAST ACTIVE", "CONVERSATION", "TITLE"];
    output.report(&listed, || output::table(&header, listed.threads.iter().map(row))).map(|()| Exit::Success)
}

pub async fn import(router: &Router, Import { place, threads, all }: Import, output: Output) -> Result<Exit> {
    let listed = router.conversations().threads(place.provider.as_deref(), place.cwd.as_deref(), &caller()).await?;
    let ids = if all { listed.threads.iter().map(|thread| thread.thread_id.clone()).collect() } else { threads };
    show(&router.conversations().import(&listed, &ids)?, output)
}

pub fn conversations(router: &Router, only: Only, output: Output) -> Result<Exit> {
    let provider = only.provider.map(|name| router.full_name(&name));
    show(&router.conversations().list(provider.as_deref(), only.cwd.as_deref())?, output)
}

fn show(conversations: &[Conversation], output: Output) -> Result<Exit> {
    if conversations.is_empty() && !output.json {
        output::advise("No conversations. `errand run --keep hello` begins one.");
        return Ok(Exit::Success);
    }
    let row = |one: &Conversation| {
        let title = text::cut(&one.title, LISTED_TITLE_BYTES).into();
        [one.id.clone(), one.provider.clone(), text::local_time(one.updated_at), title]
    };
    let table = || output::table(&["CONVERSATION", "PROVIDER", "LAST USED", "TITLE"], conversations.iter().map(row));
    output.report(&json!({"conversations": conversations}), table).map(|()| Exit::Success)
}

pub async fn history(router: &Router, id: &str, output: Output) -> Result<Exit> {
    let history = router.conversations().history(id, &caller()).await?;
    if history.truncated {
        output::note("The history is over 16 MiB, and its start is left out.");
    }
    output.report(&history, || Screen::stdout().paint(&PLAIN, &history)).map(|()| Exit::Success)
}
