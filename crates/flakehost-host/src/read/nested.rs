//! Finds the runs that a failing test printed, so that no parser takes them for the suite's own.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use flakehost_plugin::Framing;
use flakehost_plugin::regex::Regex;

use crate::registry::{Entry, Fault};

/// Each plugin's framing, compiled when a log first needs it.
#[derive(Default)]
pub(super) struct Framings(Mutex<HashMap<String, Arc<Regex>>>);

/// The stretch of one failed run that may hold what its tests printed.
struct Quoted<'a> {
    owner: &'a Entry,
    range: Range<usize>,
    /// The runs of the owner's own harness inside it.
    own_runs: Vec<Range<usize>>,
}

/// What to hide of one text.
pub(super) struct Nested<'a>(Vec<Quoted<'a>>);

/// A line of a framing. Where one line is several, this is their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Line {
    Start,
    Output,
    Failure,
    Summary,
}

impl Framings {
    /// Looks through a text that these parsers are about to be offered.
    pub fn find<'a>(&self, parsers: &[&'a Entry], text: &str) -> Result<Nested<'a>, Fault> {
        let mut found = Vec::new();
        for &entry in parsers {
            let matters = |framing: &&Framing| parsers.len() > 1 || framing.start.is_some();
            if let Some(framing) = entry.info.framing.as_ref().filter(matters) {
                found.extend(quoted(entry, &self.lines(entry, framing, text)?));
            }
        }
        // A run that begins inside another's output has no say.
        found.sort_by_key(|quoted| (quoted.range.start, quoted.range.end));
        let mut end = 0;
        found.retain(|quoted| {
            let is_outermost = quoted.range.start >= end;
            end = if is_outermost { quoted.range.end } else { end };
            is_outermost
        });
        Ok(Nested(found))
    }

    /// The framing's lines in a text, in order. A text with no failure has none.
    fn lines(&self, entry: &Entry, framing: &Framing, text: &str) -> Result<Vec<(Range<usize>, Line)>, Fault> {
        let patterns = [
            (Line::Failure, Some(&framing.failure)),
            (Line::Summary, Some(&framing.summary)),
            (Line::Start, framing.start.as_ref()),
            (Line::Output, framing.output.as_ref()),
        ];
        let mut lines = Vec::new();
        for (line, pattern) in patterns.into_iter().filter_map(|(line, pattern)| Some((line, pattern?))) {
            let pattern =
                self.compiled(pattern).map_err(|error| entry.fault(format!("its framing is not valid: {error}")))?;
            lines.extend(pattern.find_iter(text).map(|found| {
                let own =
                    (line == Line::Start).then(|| pattern.captures_at(text, found.start())?.name("own")).flatten();
                let end = text[found.end()..].find('\n').map_or(text.len(), |at| found.end() + at);
                (own.unwrap_or(found).start()..end, line)
            }));
            if lines.is_empty() {
                break;
            }
        }
        lines.sort_by_key(|(range, line)| (range.start, *line));
        Ok(lines)
    }

    fn compiled(&self, line: &str) -> Result<Arc<Regex>, flakehost_plugin::regex::Error> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pattern) = known.get(line) {
            return Ok(pattern.clone());
        }
        let pattern = Arc::new(Regex::new(&format!("(?m)^(?:{line})"))?);
        known.insert(line.to_owned(), pattern.clone());
        Ok(pattern)
    }
}

/// Pairs each failure with the summary that ends its run. Without that summary nothing shows where a test's output
/// ends, so the run hides nothing.
fn quoted<'a>(owner: &'a Entry, lines: &[(Range<usize>, Line)]) -> Vec<Quoted<'a>> {
    let (mut found, mut own_runs, mut from, mut has_failed) = (Vec::new(), Vec::new(), None, false);
    // The runs that are open inside this one: where each began, and whether it has come to a failure.
    let mut inner: Vec<(usize, bool)> = Vec::new();
    for (range, line) in lines {
        match (line, inner.last_mut()) {
            (Line::Start, Some((_, true))) => inner.push((range.start, false)),
            (Line::Start, None) if has_failed => inner.push((range.start, false)),
            (Line::Start, None) => from = None,
            (Line::Start | Line::Output, Some(_)) => {}
            (Line::Failure, Some((_, failed))) => *failed = true,
            (Line::Output | Line::Failure, None) => {
                from.get_or_insert(range.start);
                has_failed |= *line == Line::Failure;
            }
            (Line::Summary, Some(&mut (start, _))) => {
                inner.pop();
                own_runs.extend(inner.is_empty().then_some(start..range.end));
            }
            (Line::Summary, None) => {
                if let Some(from) = from.take().filter(|_| has_failed) {
                    found.push(Quoted { owner, range: from..range.start, own_runs: std::mem::take(&mut own_runs) });
                }
                has_failed = false;
            }
        }
    }
    found
}

impl Nested<'_> {
    /// The text as this parser may see it. What is hidden turns to blanks, so that offsets stay as they are.
    pub fn view<'t>(&self, parser: &Entry, text: &'t str) -> Cow<'t, str> {
        let (mut view, mut copied) = (String::new(), 0);
        for Quoted { owner, range, own_runs } in &self.0 {
            let is_guest = owner.info.framing.iter().any(|framing| framing.guests.contains(&parser.info.name));
            let holds = |marker: &String| text[range.clone()].contains(marker);
            let hidden = match &parser.info.markers {
                _ if std::ptr::eq(*owner, parser) => own_runs,
                markers if !is_guest && (markers.is_empty() || markers.iter().any(holds)) => {
                    std::slice::from_ref(range)
                }
                _ => &[],
            };
            for range in hidden.iter().filter(|range| !range.is_empty()) {
                view.push_str(&text[copied..range.start]);
                view.extend(std::iter::repeat_n(' ', range.len() - 1).chain(['\n']));
                copied = range.end;
            }
        }
        if copied == 0 { text.into() } else { (view + &text[copied..]).into() }
    }
}
