//! The secrets that open the door. They are files in the state directory, which no agent can read,
//! and they are read for every request, so that rotating them takes effect at once.
//!
//! Parent models hold the token, so nothing that makes a caller a person can be had for it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use subtle::ConstantTimeEq;

use crate::host::alarm::Alarm;
use crate::policy;
use crate::router::Router;
use crate::task::{Caller, Code, Error, Result, text};

pub const TOKEN_VARIABLE: &str = "ERRAND_TOKEN";
const SHORTEST_TOKEN: usize = 16;
const TICKET_LIFE: Duration = Duration::from_secs(120);

/// For programs and parent models.
const TOKEN: &str = "token";
/// For the person's browser.
const BROWSER_KEY: &str = "browser-key";
/// Buys the browser key once, so that no address ever holds a lasting secret.
const TICKET: &str = "sign-in-ticket";
/// Starts a ticket that other users can read. It is part of the secret, so nobody can take it off.
const EXPOSED_MARK: &str = "own.";

/// How a ticket gets to the browser.
#[derive(Clone, Copy)]
pub enum TicketRoute {
    /// Only the user sees it, and may take it through any tunnel.
    Printed,
    /// Every user of the machine can read it there, so it works only for this one.
    CommandLine,
}

pub struct Credentials {
    directory: PathBuf,
    /// Stands in for the token's file.
    given_token: Option<String>,
}

impl Credentials {
    /// Makes those that do not exist yet.
    pub fn open(router: &Router) -> Result<Self> {
        let given = std::env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().trim().to_owned());
        let credentials = Self {
            directory: router.private_directory()?.into(),
            given_token: given.filter(|token| !token.is_empty()),
        };
        // Two first runs must agree on one token.
        let directory = std::fs::File::open(&credentials.directory).map_err(failure)?;
        let _alarm = Alarm::set();
        directory.lock().map_err(failure)?;
        for name in [TOKEN, BROWSER_KEY] {
            if credentials.read(name).is_none() {
                credentials.renew(name)?;
            }
        }
        Ok(credentials)
    }

    pub fn token(&self) -> Result<String> {
        let is_sound = |token: &String| token.len() >= SHORTEST_TOKEN && token.chars().all(|c| c.is_ascii_graphic());
        self.given_token.clone().or_else(|| self.read(TOKEN)).filter(is_sound).ok_or_else(|| {
            let (source, remedy) = match self.given_token {
                Some(_) => (TOKEN_VARIABLE.into(), "Unset it to use a random one."),
                None => (self.directory.join(TOKEN).display().to_string(), "`errand token --rotate` makes one."),
            };
            let message = format!("{source} is not a token of {SHORTEST_TOKEN} or more visible ASCII characters");
            Error::new(Code::InvalidConfig, message).hint(remedy)
        })
    }

    /// Replaces the token's file, signs every browser out, and returns the new token.
    pub fn rotate(&self) -> Result<String> {
        [TICKET, BROWSER_KEY].into_iter().try_for_each(|name| self.renew(name).map(drop))?;
        self.renew(TOKEN)
    }

    pub fn is_token_overridden(&self) -> bool {
        self.given_token.is_some()
    }

    /// Who holds this secret. Over HTTP nobody has a workspace.
    pub fn identify(&self, secret: &str) -> Option<Caller> {
        if matches(secret, self.read(BROWSER_KEY)) {
            return Some(Caller::person("dashboard"));
        }
        matches(secret, self.token().ok()).then(|| Caller::model("http"))
    }

    /// Voids any earlier ticket.
    pub fn issue_ticket(&self, caller: &Caller, route: TicketRoute) -> Result<String> {
        policy::approvals::check_sign_in(caller)?;
        match route {
            TicketRoute::Printed => self.renew(TICKET),
            TicketRoute::CommandLine => self.store(TICKET, format!("{EXPOSED_MARK}{}", random_secret()?)),
        }
    }

    /// Whether this is the current ticket, and went by [`TicketRoute::CommandLine`].
    pub fn is_exposed(&self, ticket: &str) -> bool {
        ticket.starts_with(EXPOSED_MARK) && matches(ticket, self.read(TICKET))
    }

    /// The browser key, for a ticket that is fresh and unused.
    pub fn redeem(&self, ticket: &str) -> Option<String> {
        let path = self.directory.join(TICKET);
        // One from the future has no known age, since the clock was set back.
        let age = path.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        let is_spent_now =
            age < TICKET_LIFE && matches(ticket, self.read(TICKET)) && std::fs::remove_file(path).is_ok();
        if is_spent_now { self.read(BROWSER_KEY) } else { None }
    }

    fn read(&self, name: &str) -> Option<String> {
        let (contents, _) = text::decode(&std::fs::read(self.directory.join(name)).ok()?);
        Some(contents.trim().to_owned()).filter(|secret| !secret.is_empty())
    }

    fn renew(&self, name: &str) -> Result<String> {
        self.store(name, random_secret()?)
    }

    fn store(&self, name: &str, secret: String) -> Result<String> {
        // It has mode 0600 from the start, and no reader sees it half written.
        let mut file = tempfile::NamedTempFile::new_in(&self.directory).map_err(failure)?;
        writeln!(file, "{secret}").map_err(failure)?;
        file.persist(self.directory.join(name)).map_err(|cause| failure(cause.error))?;
        Ok(secret)
    }
}

fn random_secret() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|cause| Error::internal("get random bytes", cause))?;
    Ok(base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(bytes))
}

fn matches(offered: &str, secret: Option<String>) -> bool {
    secret.is_some_and(|secret| offered.as_bytes().ct_eq(secret.as_bytes()).into())
}

fn failure(cause: io::Error) -> Error {
    Error::internal("store the token", cause)
}
