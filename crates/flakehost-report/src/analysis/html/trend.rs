//! The flake rate and the cost of flakes, in all and period by period.

use std::time::Duration;

use flakehost_core::{Kind, Toll};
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

#[derive(Default)]
struct Sum {
    runs: u64,
    flaked: u64,
    lost: u64,
    lost_time: Duration,
    /// The runs that were not picked for their outcome, and those of them that flaked.
    sampled: u64,
    sampled_flaked: u64,
}

impl Sum {
    fn of(tolls: &[Toll]) -> Self {
        tolls.iter().fold(Self::default(), |sum, toll| {
            let sampled = toll.run.kind != Kind::Ci;
            Self {
                runs: sum.runs + 1,
                flaked: sum.flaked + u64::from(toll.flaked),
                lost: sum.lost + u64::from(toll.lost),
                lost_time: sum.lost_time.saturating_add(Duration::from_millis(toll.lost_ms.unwrap_or(0))),
                sampled: sum.sampled + u64::from(sampled),
                sampled_flaked: sum.sampled_flaked + u64::from(sampled && toll.flaked),
            }
        })
    }
}

/// A sum as a chart takes it: a number, the same in words, and what it counts. None when it has nothing to count.
type Measure = fn(&Sum) -> Option<(f64, String, String)>;

const RATE: Measure = |sum| {
    let share = (sum.sampled > 0).then(|| sum.sampled_flaked as f64 / sum.sampled as f64)?;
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
    pub fn of(tolls: &[Toll]) -> Self {
        let (all, periods) = (Sum::of(tolls), by_day(tolls).unwrap_or_else(|| by_number(tolls)));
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
        let is_timed = all.lost > 0 && tolls.iter().all(|toll| !toll.lost || toll.lost_ms.is_some());
        Self {
            rate: if all.sampled > 0 { chart("Flake rate", RATE) } else { chart("Flakes", FLAKED_JOBS) },
            cost: chart("Cost", if is_timed { LOST_TIME } else { LOST_RUNS }),
        }
    }
}

fn by_day(tolls: &[Toll]) -> Option<Vec<(String, Sum)>> {
    let day = |toll: &Toll| toll.run.started.map(|started| started.as_second().div_euclid(DAY));
    // Runs with no time come first.
    let (first, last) = (day(tolls.first()?)?, day(tolls.last()?)?);
    let days = usize::try_from(last - first + 1).ok().filter(|&days| days >= FEWEST_DAYS)?;
    let (step, mut rest) = (days.div_ceil(MOST_PERIODS), tolls);
    let date = |day: i64| {
        let start = Timestamp::UNIX_EPOCH.saturating_add(SignedDuration::from_secs(day * DAY)).unwrap_or_default();
        TimeZone::UTC.to_datetime(start).date()
    };
    let periods = (first..=last).step_by(step).map(|from| {
        let (to, within);
        to = (from + step as i64 - 1).min(last);
        (within, rest) = rest.split_at(rest.partition_point(|toll| day(toll) <= Some(to)));
        (if from == to { date(from).to_string() } else { format!("{} to {}", date(from), date(to)) }, Sum::of(within))
    });
    Some(periods.collect())
}

fn by_number(tolls: &[Toll]) -> Vec<(String, Sum)> {
    let periods = tolls.len().isqrt().min(MOST_PERIODS);
    let period = |at: usize| {
        let (from, to) = (at * tolls.len() / periods, (at + 1) * tolls.len() / periods);
        (format!("runs {}-{to}", from + 1), Sum::of(&tolls[from..to]))
    };
    (0..periods).map(period).collect()
}
