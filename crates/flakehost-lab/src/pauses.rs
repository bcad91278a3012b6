//! Conditions that pause a test at its lines: how they are made and worded, and whether they reached it.

use std::fs;
use std::path::Path;

use flakehost_core::digest;
use flakehost_plugin::drive::Unsupported;
use flakehost_plugin::pause::{Event, LOG_SUFFIX, Pause, Pauses, SCATTER_MICROS, Site};

use crate::{Arrival, Condition};

fn with(base: &Condition, change: impl FnOnce(&mut Pauses)) -> Condition {
    base.with(|condition| change(condition.pauses.insert(Pauses::default())))
}

pub fn traced(base: &Condition) -> Condition {
    with(base, |pauses| pauses.trace = true)
}

pub fn at(base: &Condition, at: &[Pause]) -> Condition {
    with(base, |pauses| pauses.at = at.into())
}

/// Short pauses at sites that the seed picks.
pub fn scatter(condition: &mut Condition, seed: u32) {
    *condition = with(condition, |pauses| pauses.scatter = Some(seed));
}

pub fn place(site: &Site) -> String {
    format!("{}:{}", site.file, site.line)
}

/// In words that can follow "it fails".
pub fn describe(pauses: &Pauses) -> String {
    let one = |pause: &Pause| {
        let again = if pause.times > 1 { format!(" (up to {} times)", pause.times) } else { String::new() };
        format!("{} ms at {}{again}", pause.micros.div_ceil(1000), place(&pause.site))
    };
    match (&pauses.at[..], pauses.scatter) {
        (_, Some(seed)) => format!("with threads up to {} ms late, by seed {seed}", SCATTER_MICROS / 1000),
        (at, _) if at.iter().all(|pause| pause.micros == 0) => "with no pause".into(),
        ([only], _) => format!("with a pause of {}", one(only)),
        ([first, second], _) => format!("with pauses of {} and {}", one(first), one(second)),
        (at, _) => format!("with pauses at {} lines", at.len()),
    }
}

pub fn not_reached(site: &Site) -> String {
    format!("the pause at {} in {} was never reached", place(site), site.thread)
}

/// What the hooks of one run logged. A line that was cut off when the run ended is left out.
pub fn read_events(scratch: &Path) -> Vec<Event> {
    let paths = fs::read_dir(scratch).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut logs: Vec<_> = paths.filter(|path| path.to_string_lossy().ends_with(LOG_SUFFIX)).collect();
    logs.sort();
    let events = |text: String| text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect::<Vec<_>>();
    logs.iter().filter_map(|path| fs::read_to_string(path).ok()).flat_map(events).collect()
}

/// Whether every pause was made.
pub fn arrival(pauses: &Pauses, events: &[Event]) -> Arrival {
    let missed = pauses.at.iter().find(|pause| !events.contains(&Event::Paused(pause.site.clone())));
    missed.map_or(Arrival::Arrived, |pause| Arrival::Missed(not_reached(&pause.site)))
}

pub fn source_lines(dir: &Path, site: &Site) -> Vec<String> {
    let bytes = fs::read(dir.join(&site.file)).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(String::from).collect()
}

/// Notes what each paused line says, so that it can be found again after an edit.
pub fn mark_lines(condition: &mut Condition, dir: &Path) {
    let mark = |pause: &Pause| {
        let lines = source_lines(dir, &pause.site);
        Some(digest([lines.get((pause.site.line as usize).checked_sub(1)?)?.trim()]))
    };
    condition.paused_lines = condition.pauses.as_ref().and_then(|pauses| pauses.at.iter().map(mark).collect());
}

/// Moves each pause to where its line is now. Left at its old number, it could pause a line that is no part of the race.
pub fn follow_lines(mut condition: Condition, dir: &Path) -> Result<Condition, Unsupported> {
    let pauses = condition.pauses.iter_mut().flat_map(|pauses| &mut pauses.at);
    for (Pause { site, .. }, mark) in pauses.zip(condition.paused_lines.iter().flatten()) {
        let same = source_lines(dir, site).into_iter().zip(1..).filter(|(text, _)| digest([text.trim()]) == *mark);
        site.line = same
            .map(|(_, line)| line)
            .min_by_key(|&line| site.line.abs_diff(line))
            .ok_or_else(|| Unsupported::new(format!("{}, since that line is gone", not_reached(site))))?;
    }
    Ok(condition)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_follows_its_line_and_never_takes_another() {
        let dir = tempfile::tempdir().unwrap();
        let write = |text: &str| fs::write(dir.path().join("a.py"), text).unwrap();
        write("read()\nwrite()\n");
        let mut condition = at(&Condition::default(), &[Pause::new(Site::new("a thread", "a.py", 2), 5000)]);
        mark_lines(&mut condition, dir.path());
        let stored = Condition::from_trigger(&condition.to_trigger()).unwrap();

        write("with lock:\r\n    read()\r\n    write()\r\n");
        assert_eq!(follow_lines(stored.clone(), dir.path()).unwrap().changes(), "with a pause of 5 ms at a.py:3");
        write("read()\nupdate()\n");
        assert!(follow_lines(stored, dir.path()).unwrap_err().reason.contains("never reached"));
    }
}
