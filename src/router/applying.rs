//! `apply`: a task's changes go into the user's files or onto a branch, or are taken back.

use std::path::{Path, PathBuf};

use super::Router;
use crate::config::Config;
use crate::planner::Planner;
use crate::policy::apply::{self, Destination};
use crate::records::{copy_of, gone};
use crate::task::{
    Applied, ApplyHistory, ApplyOptions, ApplyRecord, ApplyUndo, BranchApply, Caller, Changes, Decision, Error,
    FilesApply, Result, Task, Trees, Workspace,
};
use crate::workspace::{self, BranchRequest, LockedTarget, OnConflict, Review, Selection, Site, log_untidy};
use crate::{host, planner};

/// One apply, once its directory is known and held.
struct Applying<'a> {
    router: &'a Router,
    task: &'a Task,
    workspace: &'a Workspace,
    site: Site<'a>,
    changes: &'a Changes,
    trees: &'a Trees,
    target: LockedTarget,
    options: &'a ApplyOptions,
    caller: &'a Caller,
    config: &'a Config,
    /// The task's earlier applies.
    records: Vec<ApplyRecord>,
}

impl Router {
    pub async fn apply(&self, task: &Task, caller: &Caller, options: &ApplyOptions) -> Result<Applied> {
        self.apply_changes(task, caller, options).await.map_err(|error| error.about(&task.id))
    }

    async fn apply_changes(&self, task: &Task, caller: &Caller, options: &ApplyOptions) -> Result<Applied> {
        let config = self.config()?;
        apply::check_options(options)?;
        apply::check_decision(caller, &config, &[])?;
        let workspace = copy_of(task)?;
        let changes = self.records().changes(task).await?;
        let root = self.apply_target(task, workspace, options, caller)?;
        self.check_target(task, &root, changes.paths(), caller, &config)?;
        let Some(trees) = &changes.trees else {
            // The agent never started.
            if !options.check && !options.undo {
                self.context.store()?.decide(workspace, task.seq, Decision::Applied)?;
            }
            return Ok(Applied {
                task_id: task.id.clone(),
                applied: !options.check,
                directory: root,
                ..Applied::default()
            });
        };
        if !workspace::exists(workspace) {
            return Err(gone(task));
        }

        let git = self.context.git()?;
        let secrets = self.records().secrets(task, workspace)?;
        let target = LockedTarget::new(&root, &self.context.paths.state).await?;
        let site = Site::new(workspace, &git);
        if !options.check {
            self.mend_killed_apply(task, &site, &target).await.map_err(|error| secrets.scrub_error(error))?;
        }
        let task = &self.context.store()?.task(task.seq)?;
        let records = self.context.store()?.applies(task.seq)?;
        let applying = Applying {
            router: self,
            task,
            workspace,
            site,
            changes: &changes,
            trees,
            target,
            options,
            caller,
            config: &config,
            records,
        };
        let outcome = host::blocking_between_awaits(applying.run()).await;
        let mut applied = outcome.map_err(|error| secrets.scrub_error(error))?;
        for name in applied.merged.iter_mut().chain(&mut applied.conflicts).chain(&mut applied.other_branches) {
            *name = secrets.scrub(name);
        }
        Ok(Applied { task_id: task.id.clone(), applied: !options.check, undone: options.undo, ..applied })
    }

    /// An apply that was killed among the files is undone, and one that was killed after them is recorded.
    async fn mend_killed_apply(&self, task: &Task, site: &Site<'_>, target: &LockedTarget) -> Result<()> {
        target.mend()?;
        let record = |apply: FilesApply| {
            let store = self.context.store()?;
            let mut records = store.applies(task.seq)?;
            records.retain(|record| !matches!(record, ApplyRecord::Files(same) if same.landed == apply.landed));
            records.push(ApplyRecord::Files(apply));
            store.put_applies(copy_of(task)?, task.seq, &records)
        };
        site.record_killed_apply(task.seq, target, record).await
    }

    /// The project's root: where the request says that it is, or where the apply went that is to be undone.
    fn apply_target(
        &self,
        task: &Task,
        workspace: &Workspace,
        options: &ApplyOptions,
        caller: &Caller,
    ) -> Result<PathBuf> {
        if let Some(named) = &options.cwd {
            let directory = Planner::new(&self.context, caller)?.directory(Some(named))?;
            return Ok(workspace::project_root(workspace, &directory).to_owned());
        }
        let undone = self.context.store()?.applies(task.seq)?.pop().filter(|_| options.undo);
        let root = match undone {
            Some(ApplyRecord::Files(FilesApply { undo: Some(undo), .. })) => Some(undo.directory),
            Some(ApplyRecord::Branch(apply)) => Some(apply.directory),
            _ => workspace.origin.clone(),
        };
        let hint = "Name the project's directory with `--cwd`.";
        let root =
            root.ok_or_else(|| Error::invalid(format!("task {} was started without a directory", task.id), hint))?;
        planner::existing_directory(&root).map_err(|error| error.hint(format!("It may have moved. {hint}")))
    }

    /// A model applies and discards only where it could send an agent. `paths` are from the root.
    pub(super) fn check_target<'p>(
        &self,
        task: &Task,
        root: &Path,
        paths: impl Iterator<Item = &'p Path>,
        caller: &Caller,
        config: &Config,
    ) -> Result<()> {
        let paths: Vec<PathBuf> = paths.map(|path| root.join(path)).collect();
        apply::check_decision(caller, config, &paths)?;
        let holds_all =
            |cwd: &&Path| cwd.starts_with(root) && cwd.is_dir() && paths.iter().all(|path| path.starts_with(cwd));
        let narrower = task.cwd.as_deref().filter(holds_all);
        Planner::new(&self.context, caller)?.directory(Some(narrower.unwrap_or(root))).map(drop)
    }
}

impl Applying<'_> {
    async fn run(&self) -> Result<Applied> {
        let selection = Selection {
            paths: self.options.paths.clone(),
            form: self.options.path_form,
            directory: self.caller.workspace.clone(),
        };
        match (&self.options.branch, self.records.last()) {
            (Some(name), _) => self.onto_branch(name, &selection).await,
            (None, _) if !self.options.undo => self.onto_files(&selection).await,
            (None, Some(ApplyRecord::Branch(apply))) => self.undo_branch(apply).await,
            (None, Some(ApplyRecord::Files(FilesApply { undo: Some(undo), .. }))) => self.undo_files(undo).await,
            (None, _) => Err(Error::invalid(
                format!("task {} has no apply that can be taken back", self.task.id),
                "Name the task that you applied. What errand 0.1.0 applied cannot be undone.",
            )),
        }
    }

    async fn onto_files(&self, selection: &Selection) -> Result<Applied> {
        let root = self.target.root();
        let seq = self.task.seq;
        let history = self.router.context.store()?.apply_history(self.workspace, seq)?;
        let standing = self.site.standing(&history, root).await?;
        let is_in_project = history.has_landed() && standing.iter().any(|apply| apply.turn == seq);
        if history.is_superseded() || is_in_project {
            self.task.decision.ok_or_else(|| later_turn_applied(self.task))?;
            return Ok(Applied { directory: root.to_owned(), ..Applied::default() });
        }
        let review = Review { trees: self.trees, history: &history, target: Some(root), selection };
        let landing = self.site.pending(&review, root).await?;
        self.check_paths(landing.paths())?;
        let applied = landing.foresee(root, self.on_conflict())?;
        if applied.files_changed > 0 {
            let mut doubts = self.doubts_about_work()?;
            doubts.extend(apply::doubts_about_files(self.changes, self.destination(&history).await?));
            apply::refuse_doubts(&doubts, self.options)?;
        }
        // A record of nothing would be what the next `--undo` takes back.
        if self.options.check || (landing.is_empty() && applied.remaining > 0) {
            return Ok(applied);
        }

        let mut records = self.records.clone();
        let is_standing = |apply: &FilesApply| standing.iter().any(|one| one.turn == seq && one.landed == apply.landed);
        records.retain(|record| !matches!(record, ApplyRecord::Files(apply) if !is_standing(apply)));
        let record = |apply| {
            records.push(ApplyRecord::Files(apply));
            self.store(&records)
        };
        self.site.land(seq, &landing, self.trees, &self.target, record).await?;
        if applied.remaining == 0 {
            log_untidy(self.site.spend(self.changes).await);
        }
        Ok(applied)
    }

    async fn onto_branch(&self, name: &str, selection: &Selection) -> Result<Applied> {
        let message = if self.task.description.is_empty() { &self.task.id } else { &self.task.description };
        let request = BranchRequest { name, message, trees: self.trees, selection, target: self.target.root() };
        let plan = self.site.plan_branch(&request).await?;
        self.check_paths(plan.paths())?;
        apply::refuse_doubts(&self.doubts_about_work()?, self.options)?;
        if !self.options.check {
            let made = ApplyRecord::Branch(self.site.make_branch(&plan, &request).await?);
            self.store(&[&self.records[..], &[made]].concat())?;
            if plan.outcome.remaining == 0 {
                log_untidy(self.site.shrink(self.changes).await);
            }
        }
        Ok(plan.outcome)
    }

    async fn undo_files(&self, undo: &ApplyUndo) -> Result<Applied> {
        if self.router.context.store()?.apply_history(self.workspace, self.task.seq)?.is_superseded() {
            return Err(later_turn_applied(self.task));
        }
        let reversal = self.site.reversal(undo, self.target.root()).await?;
        self.check_paths(reversal.paths())?;
        let applied = reversal.foresee(self.target.root(), self.on_conflict()).map_err(|error| {
            error.hint("Where both are text, `--undo --merge` takes it back with conflict markers for you to settle.")
        })?;
        if !self.options.check {
            self.site.take_back(&reversal, undo, &self.target, || self.forget_last()).await?;
        }
        Ok(applied)
    }

    async fn undo_branch(&self, apply: &BranchApply) -> Result<Applied> {
        let root = self.target.root();
        let present = self.site.unchanged_branches(apply, root).await?;
        if !self.options.check {
            self.site.delete_branches(&present, root).await?;
            self.forget_last()?;
        }
        let mut names = apply.branches.iter().map(|branch| branch.name.clone());
        Ok(Applied {
            directory: root.to_owned(),
            branch: names.next(),
            other_branches: names.collect(),
            ..Applied::default()
        })
    }

    fn on_conflict(&self) -> OnConflict {
        if self.options.merge { OnConflict::LeaveMarkers } else { OnConflict::Refuse }
    }

    fn check_paths<'p>(&self, paths: impl Iterator<Item = &'p Path>) -> Result<()> {
        self.router.check_target(self.task, self.target.root(), paths, self.caller, self.config)
    }

    fn doubts_about_work(&self) -> Result<Vec<String>> {
        Ok(apply::doubts_about_work(self.task, self.router.context.store()?.check(self.task.seq)?.as_ref()))
    }

    async fn destination(&self, history: &ApplyHistory) -> Result<Destination> {
        let applied_rival = self.router.context.store()?.applied_rival(self.workspace)?.map(|rival| rival.id);
        let later = self.router.context.store()?.later_apply(self.workspace, self.task.seq)?;
        let applied_since = later.filter(|_| history.has_landed()).map(|later| later.id);
        Ok(Destination {
            branch_change: self.site.branch_change(self.target.root()).await?,
            applied_rival,
            applied_since,
        })
    }

    fn store(&self, records: &[ApplyRecord]) -> Result<()> {
        self.router.context.store()?.put_applies(self.workspace, self.task.seq, records)
    }

    fn forget_last(&self) -> Result<()> {
        self.store(&self.records[..self.records.len() - 1])
    }
}

fn later_turn_applied(task: &Task) -> Error {
    Error::invalid(
        format!("a follow-up of task {} has been applied", task.id),
        "Go on with that follow-up, or take it back first with `--undo`.",
    )
}
