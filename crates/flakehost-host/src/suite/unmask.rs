//! Gives a runner the names by which it knows its tests: without their package, and with any secret that was masked.

use std::sync::atomic::Ordering;

use flakehost_core::package;
use flakehost_core::redact::is_masked;
use flakehost_plugin::TestId;
use flakehost_plugin::drive::{RunOrder, Unsupported, Want};

use super::{PlanOrUnsupported, RunRequest, Suite};

impl Suite<'_> {
    /// The wants as the runner spells them. If no run has shown a masked id yet, the runner is asked to list its tests.
    pub(super) fn unmask(&self, wants: &[Want]) -> PlanOrUnsupported<Vec<Want>> {
        if self.spans_packages.load(Ordering::Relaxed) && wants.iter().any(|want| matches!(want, Want::Except(_))) {
            return Ok(Err(Unsupported::new("leaving a test out would leave out its namesakes in other packages")));
        }
        let real = |name: &str| self.reader.masks.unmask(package::split(name).1);
        let unmasked = || wants.iter().map(|want| spell(want, &real)).collect::<Option<_>>();
        if let Some(wants) = unmasked() {
            return Ok(Ok(wants));
        }
        if let Ok(listing) = self.plan(&RunRequest { wants: vec![Want::List], ..RunRequest::default() })? {
            self.execute(&listing)?;
        }
        Ok(unmasked().ok_or_else(|| Unsupported::new("a test's id holds a secret, which flakehost does not keep")))
    }
}

/// The wants that a command for a person can meet. One that picks out a masked test would show its secret, so that
/// command runs the whole suite instead.
pub(super) fn showable(wants: &[Want]) -> Vec<Want> {
    wants
        .iter()
        .filter_map(|want| spell(want, &|name| (!is_masked(name)).then(|| package::split(name).1.to_owned())))
        .collect()
}

/// The want with each name in it spelled anew, if each can be.
fn spell(want: &Want, spelling: &dyn Fn(&str) -> Option<String>) -> Option<Want> {
    let ids = |ids: &[TestId]| ids.iter().map(|id| spelling(id.as_str()).map(TestId::from)).collect::<Option<Vec<_>>>();
    Some(match want {
        Want::Only(tests) => Want::Only(ids(tests)?),
        Want::Sequence(tests) => Want::Sequence(ids(tests)?),
        Want::Except(tests) => Want::Except(ids(tests)?),
        Want::Units(units) => Want::Units(units.iter().map(|unit| spelling(unit)).collect::<Option<_>>()?),
        Want::SameOrder(order) => Want::SameOrder(RunOrder::new(ids(&order.tests)?, order.ordering.clone())),
        Want::Leaks(leaks) => {
            let mut leaks = leaks.clone();
            leaks.test = spelling(leaks.test.as_str())?.into();
            Want::Leaks(leaks)
        }
        other => other.clone(),
    })
}
