//! Reads each task of a workspace's log by itself, so that its tests get its package.

use std::path::Path;

use flakehost_core::Section;
use flakehost_plugin::Hook;
use flakehost_plugin::drive::Command;
use flakehost_plugin::launch::{Exit, Task, TaskLog, Tasks};

use super::{Hints, Reader, Reading};
use crate::packages;
use crate::registry::Fault;

/// What one task printed.
#[derive(Debug, Clone)]
pub(crate) struct TaskReading {
    pub name: String,
    /// None for the root.
    pub package: Option<String>,
    /// How it ended, if it is known to have failed.
    pub exit: Option<Exit>,
    pub sections: Vec<Section>,
}

impl TaskReading {
    /// Whether it is more than the output around the tasks.
    pub(super) fn is_named(&self) -> bool {
        !self.name.is_empty() || self.package.is_some()
    }
}

impl Reader<'_> {
    /// The tasks of some output, which has at least one, and whether its launcher accounts for all.
    pub(super) fn read_tasks(
        &self,
        text: &str,
        hints: &Hints,
        command: &Command,
    ) -> Result<(Vec<TaskReading>, bool), Fault> {
        let Tasks { list, is_complete, .. } = self.find_tasks(text, command)?;
        let list: Vec<Task> = std::iter::once(Task::default()).chain(list).collect();
        let ends = list.iter().skip(1).map(|task| task.start).chain([text.len()]);
        let home = hints.dir.as_deref().and_then(|dir| self.package_of(Path::new(dir)));
        let read = |(task, end): (&Task, usize)| {
            let (mut hints, mut package) = (hints.clone(), home.clone());
            if let Some(packages) = self.packages.as_ref().filter(|packages| packages.has(&task.package)) {
                hints.dir = hints.dir.map(|_| packages.root.join(&task.package).to_string_lossy().into_owned());
                package = Some(task.package.clone());
            }
            let mut sections = self.harnesses(&text[task.start..end], &hints)?;
            sections.retain(super::log::has_content);
            packages::qualify(&mut sections, package.as_deref());
            Ok(TaskReading { name: task.name.clone(), package, exit: task.exit, sections })
        };
        Ok((list.iter().zip(ends).map(read).collect::<Result<_, _>>()?, is_complete))
    }

    fn find_tasks(&self, text: &str, command: &Command) -> Result<Tasks, Fault> {
        let Some(packages) = self.packages.as_ref().filter(|_| !text.is_empty()) else { return Ok(Tasks::default()) };
        // With no launcher in sight only packages matter, and looking for those is quicker than searching a long log.
        if command.argv.is_empty() && text.len() > super::log::LONG_LOG && packages.projects().is_empty() {
            return Ok(Tasks::default());
        }
        for entry in self.registry.with_hook(Hook::Launch) {
            let mut log = TaskLog::new(text);
            log.command = command.clone();
            let mut tasks = entry.call(|plugin| plugin.tasks(&log))?;
            if tasks.needs_packages {
                log.packages = packages.projects();
                tasks = entry.call(|plugin| plugin.tasks(&log))?;
            }
            let starts = || tasks.list.iter().map(|task| task.start);
            if !starts().is_sorted() || !starts().all(|start| text.is_char_boundary(start)) {
                return Err(entry.fault("it named a task that does not start in the text, or is out of order"));
            }
            if !tasks.list.is_empty() {
                return Ok(tasks);
            }
        }
        Ok(Tasks::default())
    }

    /// The package that a folder is in, in a project with several.
    pub(crate) fn package_of(&self, dir: &Path) -> Option<String> {
        self.packages.as_ref()?.of(dir)
    }

    /// Gives the tests of a file the package that the file lies in.
    pub(crate) fn qualify_by_place(&self, reading: &mut Reading, file: &Path) {
        let package = self.packages.as_ref().and_then(|packages| packages.of_report(file, &reading.sections));
        packages::qualify(&mut reading.sections, package.as_deref());
    }
}
