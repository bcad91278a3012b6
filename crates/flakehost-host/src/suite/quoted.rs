//! Leaves out what a runner's tests printed of other harnesses, where its own report shows which tests are its own.

use flakehost_core::Section;
use flakehost_plugin::Confidence;

use super::{Plan, Suite};
use crate::files;

impl Suite<'_> {
    /// When the command is one runner and nothing else, any other harness in its output was started by a test. A console
    /// does not always show that, since not every runner captures what its tests print.
    pub(super) fn drop_quoted_runs(&self, plan: &Plan, sections: &mut Vec<Section>) {
        let (Some(driver), [(step, Some(_))]) = (plan.steering.driver, &self.steps[..]) else { return };
        let is_own = |section: &Section| section.harness == driver.info.name;
        let is_guest = |section: &Section| driver.info.framing.iter().any(|it| it.guests.contains(&section.harness));
        let is_direct = || {
            driver.call(|plugin| plugin.recognize(&step.site.command)).is_ok_and(|found| found == Confidence::Sure)
                && self.shape().is_ok_and(|shape| shape == flakehost_core::judge::CommandShape::RunnerLast)
        };
        let has_report = || {
            plan.steering
                .reports
                .iter()
                .flat_map(|glob| files::find(plan.scratch.path(), glob))
                .any(|found| !found.is_empty())
        };
        if sections.len() > 1 && sections.iter().any(is_own) && has_report() && is_direct() {
            sections.retain(|section| is_own(section) || is_guest(section));
        }
    }
}
