//! The runs in a row at one commit, and what they say of the cost of moving on.

use std::time::Duration;

/// Moving to another commit counts as free while it takes less than this.
const QUICK_MOVE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Stay {
    pub at: Option<usize>,
    pub runs: u32,
    /// The latest run that came with a checkout and a build, and the latest that did not.
    first_run: Duration,
    later_run: Option<Duration>,
}

impl Stay {
    pub fn add(&mut self, at: usize, time: Duration) {
        if self.at == Some(at) {
            (self.runs, self.later_run) = (self.runs + 1, Some(time));
        } else {
            (self.at, self.runs, self.first_run) = (Some(at), 1, time);
        }
    }

    /// In runs. Once the stay has taken as long as a move, the move no longer counts.
    pub fn move_cost(&self) -> f64 {
        // Until a second run has been timed, the first is taken to be mostly the build.
        let run = self.later_run.unwrap_or(self.first_run / 10).max(Duration::from_millis(1));
        let moving = self.first_run.saturating_sub(run);
        let cost = moving.as_secs_f64() / run.as_secs_f64();
        if moving < QUICK_MOVE || f64::from(self.runs) > cost { 0.0 } else { cost }
    }
}
