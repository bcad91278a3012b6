//! The one pass over every line: removes stamps, escapes and redrawn text, and notes the lines that a CI service wrote.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use rayon::prelude::*;

use super::stamps::{self, Stamp};
use super::{actions, escapes, services};

/// The bytes that one thread cleans at a time.
pub const CHUNK: usize = 2 << 20;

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

/// How one log is written.
#[derive(Clone, Copy)]
struct Style {
    stamp: Option<Stamp>,
    padded: bool,
    stand_in: Option<&'static str>,
}

/// The cleaned text, in which every line ends with `\n`, and its marks in order.
pub fn clean(mut raw: String, stamp: Option<Stamp>) -> (Vec<u8>, Vec<Mark>) {
    if !raw.trim_end().contains('\n') && raw.contains('\r') {
        raw = raw.replace("\r\n", "\n").replace('\r', "\n");
    }
    let padded = stamp == Some(Stamp::Clock) && stamps::is_padded(&raw);
    let style = Style { stamp, padded, stand_in: escapes::stand_in(&raw) };
    let mut bytes = raw.into_bytes();
    if bytes.last().is_some_and(|last| *last != b'\n') {
        bytes.reserve_exact(1);
        bytes.push(b'\n');
    }
    let clean_chunk = |chunk: &mut [u8]| (chunk.len(), Pass::run(chunk, style));
    let cleaned: Vec<_> = match chunks(&mut bytes) {
        few if few.len() < 2 => few.into_iter().map(clean_chunk).collect(),
        many => many.into_par_iter().map(clean_chunk).collect(),
    };

    let (mut marks, mut from, mut end) = (Vec::new(), 0, 0);
    for (size, (kept, found)) in cleaned {
        if from != end {
            bytes.copy_within(from..from + kept, end);
        }
        marks.extend(found.into_iter().map(|mark| match mark {
            Mark::Line(line) => Mark::Line(end + line.start..end + line.end),
            Mark::Columns(at, names) => Mark::Columns(end + at, names),
        }));
        (from, end) = (from + size, end + kept);
    }
    bytes.truncate(end);
    (bytes, marks)
}

fn chunks(mut bytes: &mut [u8]) -> Vec<&mut [u8]> {
    let mut chunks = Vec::new();
    while let Some(past) = bytes.get(CHUNK..).and_then(|rest| memchr::memchr(b'\n', rest)) {
        let (chunk, rest) = bytes.split_at_mut(CHUNK + past + 1);
        chunks.push(chunk);
        bytes = rest;
    }
    chunks.push(bytes);
    chunks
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
    fn run(bytes: &mut [u8], style: Style) -> (usize, Vec<Mark>) {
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
        self.read += self.bytes[self.read..].iter().take_while(|byte| **byte == b'\r').count();
        let is_last = self.bytes[self.read] == b'\n';
        self.read += usize::from(is_last);
        is_last
    }
}
