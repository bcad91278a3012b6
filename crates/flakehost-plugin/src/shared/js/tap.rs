//! The Test Anything Protocol, read into a tree of test points.

use std::collections::HashSet;
use std::ops::Range;

use crate::{Ending, text};

/// The deepest nesting that is kept apart. Walking the tree recurses.
const INDENT_LIMIT: usize = 128;

/// One `ok` or `not ok`.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Point<'a> {
    /// Whether it is `ok`.
    pub ok: bool,
    /// Its number, as given or as counted.
    pub number: u64,
    /// Its description, without directive or timing. It may be empty.
    pub description: String,
    /// Whether it is marked `SKIP` or `TODO`, so that it says nothing either way.
    pub excused: bool,
    /// The last comment before it.
    pub heading: &'a str,
    /// Its YAML block, or else the comments and indented lines after it.
    pub details: Vec<&'a str>,
    /// Its subtests.
    pub children: Vec<Point<'a>>,
    /// Its indentation. A point at the top of the tree has some when its parent was cut off.
    pub indent: usize,
}

impl Point<'_> {
    /// Whether it counts as a failure.
    pub fn failed(&self) -> bool {
        !self.ok && !self.excused
    }

    /// The value of a key of its YAML block, quoted or on the lines below.
    pub fn field(&self, key: &str) -> Option<String> {
        let margin = text::indent(self.details.first()?);
        let value = |line: &str| Some(line.get(margin..)?.strip_prefix(key)?.strip_prefix(':')?.trim().to_owned());
        let (at, value) = self.details.iter().enumerate().find_map(|(at, line)| Some((at, value(line)?)))?;
        if value.is_empty() || value.starts_with(['|', '>']) {
            let inside = |line: &&str| line.trim().is_empty() || text::indent(line) > margin;
            return Some(text::dedent(self.details[at + 1..].iter().copied().take_while(inside)));
        }
        let unquoted = ['\'', '"', '`'].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
        Some(unquoted.unwrap_or(&value).to_owned())
    }
}

/// All the TAP in a text.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Tap<'a> {
    /// The points that are no other's subtests.
    pub points: Vec<Point<'a>>,
    /// Whether every plan was met.
    pub ending: Ending,
    /// Each `Bail out!` line.
    pub bail_outs: Vec<&'a str>,
    /// The bytes from the first point to the last.
    pub span: Range<usize>,
}

/// The count in `1..5` or `1..0 # no tests`.
pub fn plan(line: &str) -> Option<u64> {
    line.strip_prefix("1..")?.split('#').next()?.trim_end().parse().ok()
}

/// Whether a line is a test point, and its number if it has one.
pub fn point(line: &str) -> Option<(Option<u64>, &str)> {
    let rest = line.strip_prefix("not ").unwrap_or(line).strip_prefix("ok")?;
    let rest = if rest.is_empty() { rest } else { rest.strip_prefix(' ')? };
    let (first, after) = rest.split_once(' ').unwrap_or((rest, ""));
    let number = first.parse().ok();
    (!rest.starts_with([' ', '\t'])).then_some((number, if number.is_some() { after } else { rest }))
}

/// One stream of a text that may hold several.
#[derive(Default)]
struct Stream<'a> {
    declared: bool,
    planned: Option<u64>,
    highest: u64,
    bailed: bool,
    seen: HashSet<&'a str>,
}

impl Stream<'_> {
    fn close(&mut self) -> Option<Ending> {
        let Self { declared, planned, highest, bailed, .. } = std::mem::take(self);
        let met = planned.is_some_and(|planned| highest >= planned);
        let ending = if met { Ending::Finished } else { Ending::CutOff };
        (declared || highest > 0).then_some(if bailed { Ending::StoppedEarly } else { ending })
    }
}

/// Reads every stream in `log`, passing over whatever else it holds.
pub fn read(log: &str) -> Tap<'_> {
    let mut lines = text::lines(log).map(|(at, line)| (at, line.trim_end())).peekable();
    let (mut tap, mut stream, mut ending, mut heading) = (Tap::default(), Stream::default(), None, "");
    let numbered = text::lines_with(log, "ok ").any(|line| point(line).is_some_and(|(number, _)| number.is_some()));

    while let Some((at, line)) = lines.next() {
        let indent = text::indent(line);
        let content = &line[indent..];
        if line.starts_with("TAP version ") {
            ending = ending.max(stream.close());
            (stream.declared, heading) = (true, "");
        } else if let Some(planned) = plan(line) {
            if stream.planned.is_some() {
                ending = ending.max(stream.close());
            }
            (stream.declared, stream.planned) = (true, Some(planned));
        } else if content.starts_with("Bail out!") {
            stream.bailed = true;
            tap.bail_outs.push(content);
        } else if let Some(comment) = content.strip_prefix("# ") {
            heading = comment;
        } else if let Some((number, rest)) = point(content) {
            // Outside a stream, a bare `ok` is just a word; and CI scripts like to print the failed points again.
            let is_echo = indent == 0 && number.is_some_and(|number| number > 1) && stream.seen.contains(line);
            if is_echo || (number.is_none() && numbered && !stream.declared) {
                continue;
            }
            if indent == 0 {
                if number == Some(1)
                    && stream.highest > 0
                    && stream.planned.is_some_and(|count| stream.highest >= count)
                {
                    ending = ending.max(stream.close());
                }
                // Some runners restart their numbers for each file, and some logs have lost their top.
                stream.highest = stream.highest.saturating_add(1).max(number.unwrap_or(0));
                stream.seen.extend(content.starts_with("not").then_some(line));
            }
            let mut point = Point { ok: content.starts_with("ok"), heading, ..describe(rest) };
            (point.number, point.indent) = (number.unwrap_or(stream.highest), indent.min(INDENT_LIMIT));
            if lines.next_if(|(_, line)| line.trim_start() == "---" && text::indent(line) > indent).is_some() {
                let inside = |(_, line): &(usize, &str)| line.is_empty() || text::indent(line) > indent;
                let block = std::iter::from_fn(|| lines.next_if(inside)).map(|(_, line)| line);
                point.details =
                    block.take_while(|line| line.trim_start() != "..." || text::indent(line) > indent + 4).collect();
            } else if point.failed() {
                let follows = |line: &&str| line.starts_with(['#', ' ']) && self::point(line.trim_start()).is_none();
                point.details = log[at..].lines().skip(1).take(40).take_while(follows).collect();
            }
            let siblings = tap.points.iter().rposition(|earlier| earlier.indent <= point.indent);
            point.children = tap.points.split_off(siblings.map_or(0, |last| last + 1));
            tap.span = if tap.span.is_empty() { at } else { tap.span.start }..at + line.len();
            tap.points.push(point);
        }
    }
    tap.ending = ending.max(stream.close()).unwrap_or_default();
    tap
}

/// Splits `- adds \#2 # SKIP not yet` into its description and its directive.
fn describe(rest: &str) -> Point<'static> {
    let rest = rest.strip_prefix("- ").unwrap_or(rest).trim_end_matches(" {");
    let directive = |at: usize| text::cut(rest[at + 1..].trim_start(), 5).to_lowercase();
    let hashes = || rest.match_indices('#').map(|(at, _)| at).filter(|&at| at == 0 || rest[..at].ends_with(' '));
    let excuse = hashes().find(|&at| directive(at).starts_with("skip") || directive(at).starts_with("todo"));
    let end = hashes().find(|&at| Some(at) == excuse || directive(at) == "time=").unwrap_or(rest.len());
    let description = rest[..end].trim().replace(r"\#", "#").replace(r"\\", r"\");
    Point { description, excused: excuse.is_some(), ..Point::default() }
}
