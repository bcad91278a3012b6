//! Reads all that a run printed and wrote, and gives each test its package whichever source names it.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use flakehost_core::package;
use flakehost_plugin::TestId;

use super::merge::{prefer_own_report, prefer_users_report};
use super::{Execution, Plan, Suite};
use crate::read::{Hints, Reading};
use crate::registry::Fault;
use crate::{files, packages, source};

/// What the console showed of each package's tests.
type ByPackage = BTreeMap<Option<String>, Reading>;

impl Suite<'_> {
    /// Fills in the reading. Returns what is wrong with a report that cannot be read.
    pub(super) fn read(
        &self,
        plan: &Plan,
        reports: &[PathBuf],
        execution: &mut Execution,
    ) -> Result<Option<String>, Fault> {
        let dir = Some(plan.steering.dir.to_string_lossy().into_owned());
        let hints = Hints { dir, succeeded: Some(execution.status.is_success()), ..Hints::default() };
        let mut reading = self.reader.read_output(execution.output.clone(), &hints, &self.launcher_command())?;

        let mut printed = ByPackage::new();
        for task in reading.tasks.iter().filter(|task| !task.sections.is_empty()) {
            printed.entry(task.package.clone()).or_default().join(Reading::of(task.sections.clone()));
        }
        let is_mixed = printed.len() > 1;
        self.spans_packages.fetch_or(is_mixed, Ordering::Relaxed);
        // The package of every test, unless there are several.
        let home = printed.keys().next().cloned().unwrap_or_else(|| self.reader.package_of(&plan.steering.dir));

        let own = self.read_own_reports(plan, &hints)?;
        if is_mixed && !own.is_empty() {
            reading.sections = self.join_by_package(printed, own).sections;
        } else {
            let mut own = Reading::all(own.into_iter().map(|(_, report)| report));
            packages::qualify(&mut own.sections, home.as_deref());
            prefer_own_report(&mut reading, own);
        }

        let (mut parts, mut unreadable) = (Vec::new(), None);
        // A runner that is in sight has one package, wherever it puts its reports.
        let goes_by_place = is_mixed || (home.is_none() && self.recognized.is_empty());
        for path in reports {
            let sources = source::open(path).unwrap_or_else(|error| {
                unreadable = Some(format!("{error:#}"));
                Vec::new()
            });
            for source in sources {
                let mut part = self.reader.read(source.text, &hints)?;
                match goes_by_place {
                    true => self.reader.qualify_by_place(&mut part, path),
                    false => packages::qualify(&mut part.sections, home.as_deref()),
                }
                parts.push(part);
            }
        }
        let reported = Reading::all(parts);
        if reported.sections.is_empty() {
            unreadable = unreadable.or(reports.first().map(|path| format!("{} is not a test report", path.display())));
        } else {
            take_ids_of(&reported, &mut reading);
            prefer_users_report(&mut reading, reported);
        }
        execution.reading = reading;
        Ok(unreadable)
    }

    /// The reports that the plugin asked for, each with the folder that its runner ran in, if that is known.
    fn read_own_reports(&self, plan: &Plan, hints: &Hints) -> Result<Vec<(Option<PathBuf>, Reading)>, Fault> {
        let Some(driver) = plan.steering.driver else { return Ok(Vec::new()) };
        let mut reports = Vec::new();
        for path in plan.steering.reports.iter().flat_map(|glob| files::find(plan.scratch.path(), glob)).flatten() {
            let noted = std::fs::read_to_string(path.with_added_extension("cwd")).ok().map(PathBuf::from);
            let dir = noted.or_else(|| (!self.is_hidden()).then(|| plan.steering.dir.clone()));
            for source in source::open(&path).into_iter().flatten() {
                reports.push((dir.clone(), self.reader.read_with(driver, &source.text, hints)?));
            }
        }
        Ok(reports)
    }

    /// Each package's own reports replace what it printed. A report that may be any package's is left out.
    fn join_by_package(&self, mut printed: ByPackage, reports: Vec<(Option<PathBuf>, Reading)>) -> Reading {
        let mut reported = ByPackage::new();
        let package_of = |dir: &Path| self.reader.package_of(dir);
        for (package, mut report) in reports.into_iter().filter_map(|(dir, it)| Some((package_of(&dir?), it))) {
            packages::qualify(&mut report.sections, package.as_deref());
            reported.entry(package).or_default().join(report);
        }
        for (package, report) in reported {
            printed
                .get_mut(&package)
                .into_iter()
                .zip([report])
                .for_each(|(own, report)| prefer_own_report(own, report));
        }
        Reading::all(printed.into_values())
    }
}

/// Where only the console or only the reports show a failed test's package, the console takes the reports' id.
fn take_ids_of(reported: &Reading, console: &mut Reading) {
    let failing = || reported.tests().map(|(_, test)| test).filter(|test| test.ever_failed());
    let by_own_id: HashMap<&str, &TestId> =
        failing().map(|test| (package::split(test.id.as_str()).1, &test.id)).collect();
    for test in console.sections.iter_mut().flat_map(|section| &mut section.parsed.tests) {
        let (printed, own) = package::split(test.id.as_str());
        if let Some(&id) = by_own_id.get(own).filter(|id| package::split(id.as_str()).0.is_some() != printed.is_some())
        {
            test.id = id.clone();
        }
    }
}
