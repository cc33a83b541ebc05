//! `serve` and `token`.

use std::sync::Arc;

use serde_json::json;

use super::output::{self, Output};
use super::{Exit, caller};
use crate::doors::http::{self, Credentials, HttpServer, TicketRoute};
use crate::host::{self, process};
use crate::parents::DEFAULT_WAIT;
use crate::router::{Router, dashboard_url};
use crate::task::{Interval, Result};

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

#[derive(clap::Args)]
pub struct Serve {
    /// On 127.0.0.1; 0 takes any free one
    #[arg(long, default_value_t = 3101)]
    port: u16,
    /// Open the dashboard in your browser, signed in; works while a server runs, too
    #[arg(long)]
    open: bool,
    /// Like --open, but print the sign-in link, which works once within two minutes
    #[arg(long, conflicts_with = "open")]
    link: bool,
    /// How long an MCP call waits before it returns the running task's id
    #[arg(long, default_value_t = Interval(DEFAULT_WAIT))]
    wait: Interval,
    /// Print the OpenAPI document and exit
    #[arg(long)]
    openapi: bool,
}

pub async fn serve(router: Router, serve: Serve, output: Output) -> Result<Exit> {
    if serve.openapi {
        return output::data(http::document()).map(|()| Exit::Success);
    }
    let credentials = Credentials::open(&router)?;
    credentials.token()?;
    let running = router.records().server_url();
    if running.is_some() && !serve.open && !serve.link {
        return Err(router.served_already());
    }
    let route = if serve.open { TicketRoute::CommandLine } else { TicketRoute::Printed };
    let ticket = (serve.open || serve.link).then(|| credentials.issue_ticket(&caller(), route)).transpose()?;
    let greet = |url: &str| {
        let link = ticket.as_ref().map(|ticket| dashboard_url(url, &format!("#/sign-in/{ticket}")));
        let is_opened = serve.open && link.as_deref().is_some_and(open_browser);
        print_addresses(url, if is_opened { None } else { link }, output)
    };
    if let Some(url) = running {
        return greet(&url).map(|()| Exit::Success);
    }
    let server = HttpServer::bind(Arc::new(router), credentials, serve.port).await?;
    greet(&server.url)?;
    output::note("`errand serve --open` signs a browser in, and `errand token` prints the bearer token.");
    server.run(serve.wait.0).await.map(|()| Exit::Success)
}

fn print_addresses(url: &str, sign_in: Option<String>, output: Output) -> Result<()> {
    let dashboard = dashboard_url(url, "");
    let mcp = format!("{url}/mcp");
    output.report(&json!({"url": url, "dashboard_url": dashboard, "mcp_url": mcp, "sign_in_url": sign_in}), || {
        output::fields([("dashboard", dashboard.clone()), ("MCP", mcp.clone()), ("REST", format!("{url}/api/agents"))])
            + &sign_in.as_ref().map(|link| format!("\n\nSign in within two minutes:\n{link}")).unwrap_or_default()
    })
}

/// The browser is the user's own program, and needs the user's environment to find their screen.
fn open_browser(link: &str) -> bool {
    let mut environment = host::environment();
    environment.remove(http::TOKEN_VARIABLE);
    let mut command = tokio::process::Command::from(process::command(OPENER, &environment, "/".as_ref()));
    // In a group of its own, it outlives a Ctrl-C that stops the server.
    let opener = command.arg(link).process_group(0).stdout(std::process::Stdio::null()).spawn();
    opener.inspect_err(|cause| output::note(format_args!("`{OPENER}` did not start: {cause}"))).is_ok()
}

pub fn token(router: &Router, rotate: bool, output: Output) -> Result<Exit> {
    let credentials = Credentials::open(router)?;
    let token = if rotate { credentials.rotate() } else { credentials.token() }?;
    if rotate && credentials.is_token_overridden() {
        output::note(format_args!("{} is set, and a server started with it goes on using that.", http::TOKEN_VARIABLE));
    }
    output.report(&json!({"token": token}), || token.clone()).map(|()| Exit::Success)
}
