//! The one pass over every line: removes stamps, escapes and redrawn text, and notes the lines that a CI service wrote.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::{LazyLock, Mutex, PoisonError};

use aho_corasick::AhoCorasick;
use rayon::prelude::*;

use super::stamps::{self, Stamp};
use super::{actions, escapes, services};
use crate::source::LongLog;

/// The bytes that one thread cleans at a time: few enough to stay in its cache.
pub const CHUNK: usize = 256 << 10;

const NO_BREAK_SPACE: &str = "\u{a0}";

/// Text that is kept even when a carriage return draws over it.
static WORTH_KEEPING: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::new(["FAIL", "ERROR", "rror", "ssert", "xpected", "not ok", "panic"])
        .expect("the words are few and short")
});

/// A place in the cleaned text that may start or end a step.
#[derive(Debug)]
pub enum Mark {
    /// A line of the service's own, with its line end, and the unstamped lines that belong to it.
    Line(Range<usize>),
    /// Where `gh` starts to print this `job⇥step⇥`.
    Columns(usize, Vec<u8>),
}

#[derive(Clone, Copy)]
pub enum Origin {
    /// The output of a command that flakehost started.
    Local,
    /// A log from elsewhere, with the stamp that its lines have.
    Saved(Option<Stamp>),
}

/// How one log is written.
#[derive(Clone, Copy)]
struct Style {
    stamp: Option<Stamp>,
    padded: bool,
    stand_in: Option<&'static str>,
    /// Whether it may have been copied from a web page, which turns spaces into no-break spaces.
    may_be_pasted: bool,
}

impl Style {
    fn of(log: &str, origin: Origin) -> Self {
        let (stamp, may_be_pasted) = if let Origin::Saved(stamp) = origin { (stamp, true) } else { (None, false) };
        let padded = stamp == Some(Stamp::Clock) && stamps::is_padded(log);
        Self { stamp, padded, stand_in: escapes::stand_in(log), may_be_pasted }
    }

    /// Whether a chunk of this length must take the next line too, because that may belong to the one before it.
    fn goes_on(self, len: usize, next: &[u8]) -> bool {
        let Some(stamp) = self.stamp.filter(|_| len < 2 * CHUNK) else { return false };
        let line = &next[stamp.columns(next)..];
        line[..stamp.len(line)].last().is_none_or(|last| *last == b'+')
    }
}

/// A cleaned text, in which every line ends with `\n`, and its marks in order.
#[derive(Default)]
pub struct Cleaned {
    pub bytes: Vec<u8>,
    pub marks: Vec<Mark>,
}

impl Cleaned {
    /// Takes in the marks of a chunk that now starts here.
    fn add_marks(&mut self, start: usize, marks: Vec<Mark>) {
        self.marks.extend(marks.into_iter().map(|mark| match mark {
            Mark::Line(line) => Mark::Line(start + line.start..start + line.end),
            Mark::Columns(at, names) => Mark::Columns(start + at, names),
        }));
    }
}

pub fn clean(mut raw: String, origin: Origin) -> Cleaned {
    if !raw.trim_end().contains('\n') && raw.contains('\r') {
        raw = raw.replace("\r\n", "\n").replace('\r', "\n");
    }
    let style = Style::of(&raw, origin);
    let mut all = Cleaned { bytes: with_line_end(raw), marks: Vec::new() };
    let clean_chunk = |chunk: &mut [u8]| (chunk.len(), Pass::run(chunk, style));
    let cleaned: Vec<_> = match chunks(&mut all.bytes, style) {
        few if few.len() < 8 => few.into_iter().map(clean_chunk).collect(),
        many => many.into_par_iter().map(clean_chunk).collect(),
    };

    let (mut from, mut end) = (0, 0);
    for (size, (kept, marks)) in cleaned {
        if from != end {
            all.bytes.copy_within(from..from + kept, end);
        }
        all.add_marks(end, marks);
        (from, end) = (from + size, end + kept);
    }
    all.bytes.truncate(end);
    all
}

/// Cleans each chunk as it is read, and keeps only what is left of it.
pub fn clean_long(long: &mut LongLog, stamp: Option<Stamp>) -> io::Result<Cleaned> {
    let (style, mut all) = (Style::of(&long.ends, Origin::Saved(stamp)), Cleaned::default());
    // Only the part that is written to becomes real memory.
    all.bytes.try_reserve_exact(long.size + 1)?;
    // The text so far, the number of the chunk that comes next, and those that were cleaned before their turn.
    let joined = Mutex::new((all, 0, BTreeMap::new()));
    let read = || Some(long.part(CHUNK, |len, next| style.goes_on(len, next)));
    let chunks = std::iter::from_fn(read).take_while(|chunk| !chunk.as_ref().is_ok_and(String::is_empty));
    chunks.enumerate().par_bridge().try_for_each(|(number, chunk)| {
        let mut bytes = with_line_end(chunk?);
        let (kept, marks) = Pass::run(&mut bytes, style);
        bytes.truncate(kept);
        let (all, next, early) = &mut *joined.lock().unwrap_or_else(PoisonError::into_inner);
        early.insert(number, Cleaned { bytes, marks });
        while let Some(Cleaned { bytes, marks }) = early.remove(next) {
            all.add_marks(all.bytes.len(), marks);
            all.bytes.extend(bytes);
            *next += 1;
        }
        io::Result::Ok(())
    })?;
    Ok(joined.into_inner().unwrap_or_else(PoisonError::into_inner).0)
}

fn with_line_end(text: String) -> Vec<u8> {
    let mut bytes = text.into_bytes();
    if bytes.last().is_some_and(|last| *last != b'\n') {
        bytes.reserve_exact(1);
        bytes.push(b'\n');
    }
    bytes
}

fn chunks(mut bytes: &mut [u8], style: Style) -> Vec<&mut [u8]> {
    let mut chunks = Vec::new();
    while !bytes.is_empty() {
        let mut ends = memchr::memchr_iter(b'\n', bytes.get(CHUNK..).unwrap_or_default()).map(|at| CHUNK + at + 1);
        let end = ends.find(|&end| !style.goes_on(end, &bytes[end..])).unwrap_or(bytes.len());
        let (chunk, rest) = bytes.split_at_mut(end);
        chunks.push(chunk);
        bytes = rest;
    }
    chunks
}

/// Gives a pasted line its spaces back, and returns its new length. Among ordinary spaces, a no-break one is the test's.
fn restore_spaces(line: &mut [u8]) -> usize {
    let words = line.trim_ascii();
    let is_pasted = words.starts_with(NO_BREAK_SPACE.as_bytes()) || !words.contains(&b' ');
    let Some(text) = str::from_utf8(line).ok().filter(|_| is_pasted) else { return line.len() };
    let restored = text.replace(NO_BREAK_SPACE, " ");
    line[..restored.len()].copy_from_slice(restored.as_bytes());
    restored.len()
}

/// Rewrites whole lines in place. Text only shrinks, so `end` never passes `read`.
struct Pass<'a> {
    bytes: &'a mut [u8],
    style: Style,
    read: usize,
    end: usize,
    columns: Vec<u8>,
    marks: Vec<Mark>,
}

impl Pass<'_> {
    fn run(bytes: &mut [u8], mut style: Style) -> (usize, Vec<Mark>) {
        style.may_be_pasted &= memchr::memmem::find(bytes, NO_BREAK_SPACE.as_bytes()).is_some();
        let mut pass = Pass { bytes, style, read: 0, end: 0, columns: Vec::new(), marks: Vec::new() };
        while pass.read < pass.bytes.len() {
            pass.line();
        }
        (pass.end, pass.marks)
    }

    fn line(&mut self) {
        if self.bytes[self.read..].starts_with("\u{feff}".as_bytes()) {
            self.read += 3;
        }
        let stamped = self.skip_stamp();
        let start = self.end;
        let rest_of_line = self.style.stamp == Some(Stamp::GitLab) && stamped && self.bytes[self.read - 1] == b'+';
        let follows_mark = matches!(self.marks.last(), Some(Mark::Line(line)) if line.end == start);
        if rest_of_line && start > 0 && !follows_mark {
            self.end -= 1;
        }
        self.body();
        match self.style.stamp {
            Some(Stamp::Buildkite) if !stamped && self.end == start + 1 => self.end = start,
            Some(Stamp::Actions | Stamp::Columns) if !stamped && follows_mark => {
                if let Some(Mark::Line(line)) =
                    self.marks.last_mut().filter(|mark| matches!(mark, Mark::Line(line) if line.end == start))
                    && actions::is_annotation(&self.bytes[line.clone()])
                {
                    line.end = self.end;
                }
            }
            _ => {}
        }
    }

    fn skip_stamp(&mut self) -> bool {
        let Some(stamp) = self.style.stamp else { return false };
        if stamp == Stamp::Columns {
            let rest = &self.bytes[self.read..];
            let same = !self.columns.is_empty() && rest.starts_with(&self.columns);
            let len = if same { self.columns.len() } else { stamp.columns(rest) };
            if !same && len > 0 && stamp.len(&rest[len..]) > 0 {
                self.columns = rest[..len].to_vec();
                self.marks.push(Mark::Columns(self.end, self.columns.clone()));
                self.read += len;
            } else if same {
                self.read += len;
            }
        }
        let len = stamp.len(&self.bytes[self.read..]);
        self.read += len;
        self.read += usize::from(self.style.padded && len > 0 && self.bytes[self.read] == b' ');
        len > 0
    }

    /// Copies the rest of a line. Of the parts that carriage returns overwrite, the last that is not blank stays.
    fn body(&mut self) {
        let line = self.end;
        let mut redrawn = None;
        loop {
            let mut start = self.end;
            let is_last = self.copy_part();
            if self.bytes[start..self.end].trim_ascii_start().is_empty() && (!is_last || start > line) {
                self.end = start;
            } else {
                if let Some(earlier) = redrawn.take() {
                    self.bytes.copy_within(start..self.end, earlier);
                    (start, self.end) = (earlier, earlier + self.end - start);
                }
                self.bytes[self.end] = b'\n';
                self.end += 1;
                let draft = &self.bytes[start..self.end];
                if actions::is_mark(draft)
                    || services::is_mark(draft)
                    || (!is_last && services::section(draft).is_some())
                {
                    self.marks.push(Mark::Line(start..self.end));
                } else if !is_last && !WORTH_KEEPING.is_match(draft) {
                    redrawn = Some(start);
                }
            }
            if is_last {
                return;
            }
        }
    }

    /// Copies up to a carriage return or the line's end, without escapes, and tells whether it was the line's end.
    fn copy_part(&mut self) -> bool {
        let start = self.end;
        while let Some(found) = memchr::memchr3(b'\n', b'\r', b'\x1b', &self.bytes[self.read..]) {
            self.bytes.copy_within(self.read..self.read + found, self.end);
            (self.read, self.end) = (self.read + found, self.end + found);
            if self.bytes[self.read] != b'\x1b' {
                break;
            }
            self.read += escapes::len(&self.bytes[self.read..]);
        }
        if let Some(stand_in) = self.style.stand_in {
            self.end = start + escapes::strip_mangled(&mut self.bytes[start..self.end], stand_in);
        }
        if self.style.may_be_pasted {
            self.end = start + restore_spaces(&mut self.bytes[start..self.end]);
        }
        self.read += self.bytes[self.read..].iter().take_while(|byte| **byte == b'\r').count();
        let is_last = self.bytes[self.read] == b'\n';
        self.read += usize::from(is_last);
        is_last
    }
}
