//! Finds the runs that a failing test printed, so that no parser takes them for the suite's own.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use flakehost_plugin::regex::Regex;
use flakehost_plugin::{Framing, text};
use rayon::prelude::*;

use super::log::LONG_LOG;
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
        let framed = parsers.iter().filter_map(|&entry| Some((entry, entry.info.framing.as_ref()?)));
        let framed: Vec<_> = framed.filter(|(_, framing)| parsers.len() > 1 || framing.start.is_some()).collect();
        let (mut found, starts) = (Vec::new(), self.line_starts(&framed, text));
        for (entry, framing) in framed {
            found.extend(quoted(entry, &self.lines(entry, framing, text, &starts)?));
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

    /// Where the lines start that may be a failure, a summary or the beginning of output. In a long text, one pattern for
    /// all framings passes over most lines at their first byte.
    fn line_starts(&self, framed: &[(&Entry, &Framing)], text: &str) -> Vec<usize> {
        let patterns = framed.iter().flat_map(|(_, it)| [Some(&it.failure), Some(&it.summary), it.output.as_ref()]);
        let any = patterns.flatten().map(|pattern| format!("(?:{pattern})")).collect::<Vec<_>>().join("|");
        match (text.len() > LONG_LOG).then(|| self.compiled(&any)) {
            _ if framed.is_empty() => Vec::new(),
            Some(Ok(any)) => {
                let starts = |any: &mut Regex, from: usize| {
                    let ends = memchr::memchr_iter(b'\n', &text.as_bytes()[from..text.len().min(from + LONG_LOG)]);
                    ends.map(|end| from + end + 1).filter(|&start| any.is_match(&text[start..])).collect::<Vec<_>>()
                };
                let parts = (0..text.len()).into_par_iter().step_by(LONG_LOG).map_init(|| Regex::clone(&any), starts);
                rayon::iter::once(0).chain(parts.flatten_iter()).collect()
            }
            _ => text::lines(text).map(|(start, _)| start).collect(),
        }
    }

    /// The framing's lines in a text, in order. A text with no failure has none.
    fn lines(
        &self,
        entry: &Entry,
        framing: &Framing,
        text: &str,
        starts: &[usize],
    ) -> Result<Vec<(Range<usize>, Line)>, Fault> {
        let matching = |pattern: &str, line: Line, starts: &mut dyn Iterator<Item = usize>| {
            let pattern =
                self.compiled(pattern).map_err(|error| entry.fault(format!("its framing is not valid: {error}")))?;
            let found = starts.filter(|&start| pattern.is_match(&text[start..])).map(|start| {
                let own = (line == Line::Start).then(|| pattern.captures(&text[start..])?.name("own")).flatten();
                let end = text[start..].find('\n').map_or(text.len(), |at| start + at);
                (start + own.map_or(0, |own| own.start())..end, line)
            });
            Ok(found.collect::<Vec<_>>())
        };
        let mut lines = matching(&framing.failure, Line::Failure, &mut starts.iter().copied())?;
        if lines.is_empty() {
            return Ok(lines);
        }
        for (pattern, line) in [(Some(&framing.summary), Line::Summary), (framing.output.as_ref(), Line::Output)] {
            lines.extend(pattern.map_or(Ok(Vec::new()), |it| matching(it, line, &mut starts.iter().copied()))?);
        }
        lines.sort_by_key(|(range, line)| (range.start, *line));
        if let Some(pattern) = &framing.start {
            // A run can begin inside another only between these.
            let from = lines.iter().find(|(_, line)| *line != Line::Summary).map_or(0, |(range, _)| range.start);
            let to = lines.last().map_or(from, |(range, _)| range.end);
            lines.extend(matching(pattern, Line::Start, &mut text::lines(&text[from..to]).map(|(at, _)| from + at))?);
            lines.sort_by_key(|(range, line)| (range.start, *line));
        }
        Ok(lines)
    }

    fn compiled(&self, line: &str) -> Result<Arc<Regex>, flakehost_plugin::regex::Error> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pattern) = known.get(line) {
            return Ok(pattern.clone());
        }
        let pattern = Arc::new(Regex::new(&format!(r"(?m)\A(?:{line})"))?);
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
            let holds =
                |marker: &String| memchr::memmem::find(&text.as_bytes()[range.clone()], marker.as_bytes()).is_some();
            let hidden = match &parser.info.markers {
                _ if std::ptr::eq(*owner, parser) => own_runs,
                markers if !is_guest && (markers.is_empty() || markers.iter().any(holds)) => {
                    std::slice::from_ref(range)
                }
                _ => &[],
            };
            for range in hidden.iter().filter(|range| !range.is_empty()) {
                view.reserve_exact(text.len() - view.len());
                view.push_str(&text[copied..range.start]);
                view.extend(std::iter::repeat_n(' ', range.len() - 1).chain(['\n']));
                copied = range.end;
            }
        }
        if copied == 0 { text.into() } else { (view + &text[copied..]).into() }
    }
}
