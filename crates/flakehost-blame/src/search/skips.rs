//! What skipped commits say of their neighbours. Commits that do not work tend to come in stretches, such as all those
//! from before a project supported today's compiler.

use super::{State, Tally};

/// When this many commits were skipped with no working one between them, the rest of that stretch is not tried.
const STRETCH: usize = 6;

fn was_tried(tally: &Tally) -> bool {
    tally.runs() > 0 || tally.state != State::Open
}

/// Marks the commits within each such stretch as skipped.
pub fn fill_stretches(tallies: &mut [Tally]) {
    let tried: Vec<(usize, State)> =
        (0..).zip(&*tallies).filter(|(_, it)| was_tried(it)).map(|(at, it)| (at, it.state)).collect();
    for stretch in tried.split(|&(_, state)| state != State::Skipped).filter(|stretch| stretch.len() >= STRETCH) {
        let first = if stretch[0] == tried[0] { 0 } else { stretch[0].0 };
        tallies[first..=stretch[stretch.len() - 1].0].iter_mut().for_each(|tally| tally.state = State::Skipped);
    }
}

/// From 0 to 1. Between a skipped commit and another that was tried, the middle says the most about where a stretch ends.
pub fn worth_trying(tallies: &[Tally], at: usize) -> f64 {
    let older = tallies[..=at].iter().rposition(was_tried);
    let newer = tallies[at..].iter().position(was_tried).map(|steps| at + steps);
    if older == Some(at) || !older.iter().chain(&newer).any(|&end| tallies[end].state == State::Skipped) {
        return 1.0;
    }
    let [back, forth] =
        [older.map_or(at + 1, |end| at - end), newer.unwrap_or(tallies.len()) - at].map(|steps| steps as f64);
    (4.0 * back * forth / (back + forth).powi(2)).powi(2)
}
