//! What "this project" stands for: the id `last`, and the tasks that `wait` takes when it is given none.

use super::{TaskRecords, TaskScope};
use crate::store::Reaches;
use crate::task::{Code, Error, Result, Task};

/// As an id: the project's newest task.
const LAST: &str = "last";

impl TaskRecords<'_> {
    /// The id that the caller means. For `last` it is the one under which the newest task was started, which is its
    /// group's if it has one. So no command takes one task of several by chance.
    pub fn meant_id(self, id: &str) -> Result<String> {
        if id != LAST {
            return Ok(id.to_owned());
        }
        let store = self.context.store()?;
        self.in_project(|in_project| {
            if store.has_id(LAST, in_project)? {
                return Ok(LAST.to_owned());
            }
            match store.newest(in_project)? {
                Some(task) => Ok(task.group_id.unwrap_or(task.id)),
                None if store.has_id(LAST, &|task| self.scope.reaches(task))? => Ok(LAST.to_owned()),
                None => Err(Error::new(Code::NotFound, "this project has no task yet, so `last` names none")
                    .hint("Give an id. `errand list` and task_list show the tasks.")),
            }
        })
    }

    /// The project's tasks that have not ended, with the rest of their groups. Oldest first.
    pub fn unfinished(self) -> Result<Vec<Task>> {
        let store = self.context.store()?;
        let mut tasks: Vec<Task> = Vec::new();
        for task in self.in_project(|in_project| store.unfinished(in_project))? {
            match &task.group_id {
                None => tasks.push(task),
                Some(_) if tasks.iter().any(|known| known.seq == task.seq) => {}
                Some(group) => tasks.extend(store.group(group, &|task| self.scope.reaches(task))?),
            }
        }
        Ok(tasks)
    }

    /// A parent's project is its scope. A command reaches every task, and its project is where it was typed.
    fn in_project<T>(self, query: impl FnOnce(Reaches) -> T) -> T {
        let around_command = match (self.scope, &self.context.command_directory) {
            (TaskScope::Everything, Some(directory)) => TaskScope::around([directory.as_path()], self.context),
            _ => None,
        };
        let project = around_command.as_ref().unwrap_or(self.scope);
        query(&|task| project.reaches(task))
    }
}
