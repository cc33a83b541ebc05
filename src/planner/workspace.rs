//! Gathers the facts that policy needs to plan a `write` task's workspace, and waits for its snapshot.

use std::time::Duration;

use super::Router;
use crate::config::Config;
use crate::policy::environment;
use crate::policy::places::{Bounds, Root};
use crate::policy::writing::{self, CheckPlan, Writing};
use crate::sandbox::Mechanism;
use crate::task::{Caller, Code, Error, Request, Result, Task};
use crate::{host, workspace};

/// How long a start waits for the snapshot, so that an edit made right afterwards is not in it.
const SNAPSHOT_WAIT: Duration = Duration::from_secs(1);

impl Router {
    /// The `slot`th workspace of the named site. Nothing is made yet.
    pub(super) async fn plan_writing(
        &self,
        request: &Request,
        caller: &Caller,
        config: &Config,
        site: &str,
        slot: usize,
    ) -> Result<Writing> {
        let git = self.git()?;
        let origin = match request.cwd.as_deref().filter(|_| !request.blank) {
            Some(cwd) => Some(workspace::origin(&git, cwd, request.revision.as_deref(), &self.paths.home).await?),
            None => None,
        };
        let mut hidden = self.private_paths(config);
        let site = host::resolve(&self.paths.workspaces.join(site)).ok_or_else(|| {
            Error::new(Code::StorageFailed, format!("{} leads nowhere", self.paths.workspaces.display()))
                .hint("Mend the link on the way to it, or set XDG_DATA_HOME.")
        })?;
        let new = || writing::workspace(request, origin, (site, slot), &self.paths.home, &hidden);
        let workspace = request.lookups.workspace.clone().map_or_else(new, Ok)?;
        writing::check_copy(&workspace, caller)?;
        // A caller that reads only listed folders gets no check.
        let Bounds { closed, shown, .. } = Bounds::of(caller, &hidden, Some(&workspace), &Root::default());
        hidden.extend(closed);
        let check = |command: &String| {
            Ok::<_, Error>(CheckPlan {
                command: command.clone(),
                timeout: config.general.check_timeout,
                sandbox: Mechanism::for_commands(&self.ambient)?,
                environment: environment::for_check(&self.ambient, &workspace),
            })
        };
        let check = request.check.as_ref().map(check).transpose()?;
        Ok(Writing { directory: workspace.counterpart(request.cwd.as_deref()), workspace, git, hidden, shown, check })
    }

    pub(super) async fn await_snapshot(&self, tasks: &[Task]) -> Result<()> {
        let Some(workspace) = tasks.iter().find_map(|task| task.workspace.as_ref().filter(|one| !one.is_in_place()))
        else {
            return Ok(());
        };
        let mut following = self.follow(tasks)?;
        let taken = async {
            while !workspace::has_snapshot(workspace) && !following.all_ended() {
                following.advance().await?;
            }
            Ok(())
        };
        tokio::time::timeout(SNAPSHOT_WAIT, taken).await.unwrap_or(Ok(()))
    }
}
