//! The flake rate and the cost of flakes, in all and period by period.

use flakehost_core::{RunCost, TotalCost};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::words::{count, duration, percent};

const MOST_PERIODS: usize = 45;
/// Runs that span fewer days are cut into equal numbers of runs instead.
const FEWEST_DAYS: usize = 3;
const DAY: i64 = 86_400;

pub struct Trend {
    pub rate: Chart,
    pub cost: Chart,
}

pub struct Chart {
    pub title: &'static str,
    /// The figure over all runs, and what it counts.
    pub total: String,
    pub meaning: String,
    /// The figure of the highest bar.
    pub peak: String,
    /// Empty when there is no trend to show.
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub period: String,
    pub words: String,
    /// In hundredths of the highest bar; None for a period with no runs.
    pub height: Option<u32>,
}

/// Turns a total into the number to plot, that number as text, and a caption. None when there is nothing to count.
type Measure = fn(&TotalCost) -> Option<(f64, String, String)>;

const RATE: Measure = |sum| {
    let share = sum.flake_rate()?;
    Some((share, percent(share), format!("{} of {} had a flake", sum.sampled_flaked, count(sum.sampled, "run"))))
};
const FLAKED_JOBS: Measure =
    |sum| Some((sum.flaked as f64, count(sum.flaked, "job"), "had a flake; scanned jobs give no rate".into()));
const LOST_TIME: Measure = |sum| {
    let meaning = format!("lost in {} failed by flakes alone", count(sum.lost, "run"));
    Some((sum.lost_time.as_secs_f64(), duration(sum.lost_time), meaning))
};
const LOST_RUNS: Measure = |sum| Some((sum.lost as f64, count(sum.lost, "run"), "failed by flakes alone".into()));

impl Trend {
    pub fn of(costs: &[RunCost]) -> Self {
        let (all, periods) = (TotalCost::of(costs), by_day(costs).unwrap_or_else(|| by_number(costs)));
        let chart = |title, measure: Measure| {
            let (_, total, meaning) = measure(&all).unwrap_or_default();
            let figures: Vec<_> = periods.iter().map(|(_, sum)| measure(sum).filter(|_| sum.runs > 0)).collect();
            let (top, peak, _) =
                figures.iter().flatten().max_by(|a, b| a.0.total_cmp(&b.0)).cloned().unwrap_or_default();
            let bars = periods.iter().zip(figures).map(|((period, _), figure)| Bar {
                period: period.clone(),
                height: figure.as_ref().map(|(number, ..)| (number / top * 100.0).ceil() as u32),
                words: figure.map_or_else(|| "no runs".into(), |(_, words, meaning)| format!("{words} ({meaning})")),
            });
            Chart { title, total, meaning, peak, bars: bars.filter(|_| periods.len() > 1 && top > 0.0).collect() }
        };
        Self {
            rate: if all.flake_rate().is_some() { chart("Flake rate", RATE) } else { chart("Flakes", FLAKED_JOBS) },
            cost: chart("Cost", if all.is_timed() { LOST_TIME } else { LOST_RUNS }),
        }
    }
}

fn by_day(costs: &[RunCost]) -> Option<Vec<(String, TotalCost)>> {
    let day = |cost: &RunCost| cost.run.started.map(|started| started.as_second().div_euclid(DAY));
    // Runs with no time come first.
    let (first, last) = (day(costs.first()?)?, day(costs.last()?)?);
    let days = usize::try_from(last - first + 1).ok().filter(|&days| days >= FEWEST_DAYS)?;
    let (step, mut rest) = (days.div_ceil(MOST_PERIODS), costs);
    let date = |day: i64| {
        let start = Timestamp::UNIX_EPOCH.saturating_add(SignedDuration::from_secs(day * DAY)).unwrap_or_default();
        TimeZone::UTC.to_datetime(start).date()
    };
    let periods = (first..=last).step_by(step).map(|from| {
        let (to, within);
        to = (from + step as i64 - 1).min(last);
        (within, rest) = rest.split_at(rest.partition_point(|cost| day(cost) <= Some(to)));
        (
            if from == to { date(from).to_string() } else { format!("{} to {}", date(from), date(to)) },
            TotalCost::of(within),
        )
    });
    Some(periods.collect())
}

fn by_number(costs: &[RunCost]) -> Vec<(String, TotalCost)> {
    let periods = costs.len().isqrt().min(MOST_PERIODS);
    let period = |at: usize| {
        let (from, to) = (at * costs.len() / periods, (at + 1) * costs.len() / periods);
        (format!("runs {}-{to}", from + 1), TotalCost::of(&costs[from..to]))
    };
    (0..periods).map(period).collect()
}
