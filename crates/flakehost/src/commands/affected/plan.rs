//! `flakehost affected plan`: list the tests that a change can reach.

use anyhow::Result;
use flakehost_affected::results::{self, PLAN_FILE, Plan};
use flakehost_report::json::Json;
use flakehost_report::{Document, Page};

use super::options::Shared;
use crate::context::Context;
use crate::exit::Exit;

/// List the tests that your changes can reach, each with its reason
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost affected plan
  flakehost affected plan --base origin/main --json")]
pub struct Args {
    #[command(flatten)]
    shared: Shared,
}

struct Planned {
    plan: Plan,
    next: String,
}

pub fn run(context: &Context, Args { shared }: Args) -> Result<Vec<Exit>> {
    let opened = shared.suite.open_with_own_ids(context)?;
    let selection = shared.open(context, &opened, &[])?.select_and_list()?;
    if shared.results.is_some() {
        let folder = shared.results(context)?;
        results::clear(&folder)?;
        results::write(&folder, PLAN_FILE, &selection.plan.to_json())?;
    }
    context.emit(&Planned { plan: selection.plan, next: shared.suggest(context, "run") })?;
    Ok(vec![])
}

impl Document for Planned {
    fn page(&self) -> Page {
        let mut page = self.plan.summary();
        page.append(self.plan.tests());
        if !self.plan.selected.is_empty() || self.plan.fallback.is_some() {
            page.text("Next, run them:").command(&self.next);
        }
        page
    }

    fn json(&self) -> String {
        self.plan.to_json()
    }
}
