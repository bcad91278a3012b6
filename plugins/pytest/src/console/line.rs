//! Reads single lines of pytest's output.

use flakehost_plugin::Outcome;

use crate::id;

flakehost_plugin::patterns! {
    /// `1 failed, 2 passed, 1 warning in 71.85s (0:01:11)`, or `3 passed in 0.12 seconds` before pytest 5
    FOOTER = r"^(no tests ran|\d+ [a-z ]+(, \d+ [a-z ]+)*) in \d[\d.]*(s| seconds)( \([\d:, a-z]+\))?$";
    /// `..F.s    [ 62%]`, `tests/test_a.py .R.  [3/8]`
    PROGRESS = r"^(?:\S+ )?([.FEsxXRu,y-]+) +\[ *(\d+)(?:%|/(\d+))\]$";
}

/// What a status word says.
#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Ended(Outcome),
    /// The attempt failed, and another follows.
    Rerun,
    SubtestFailed,
    SubtestOther,
}

/// The status that `text` starts with.
pub fn status(text: &str) -> Option<Status> {
    // pytest 6 prints rerunfailures' word with its markup: `('RERUN', {'yellow': True})`.
    let text = text.strip_prefix("('").unwrap_or(text);
    let (word, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_uppercase).count());
    Some(match word {
        _ if rest.starts_with(|c: char| c.is_alphanumeric() || c == ':' || c == '_') => return None,
        "PASSED" | "XPASS" => Status::Ended(Outcome::Passed),
        "FAILED" => Status::Ended(Outcome::Failed),
        "ERROR" => Status::Ended(Outcome::Errored),
        "SKIPPED" | "XFAIL" => Status::Ended(Outcome::Skipped),
        "RERUN" | "RETRY" => Status::Rerun,
        "SUBFAILED" | "SUBFAIL" => Status::SubtestFailed,
        "SUBPASSED" | "SUBPASS" | "SUBSKIPPED" | "SUBSKIP" | "SUBXFAIL" => Status::SubtestOther,
        _ => return None,
    })
}

/// The status of a line that holds nothing else, as follows a test's own output under `-s` or live logging.
pub fn lone_status(line: &str) -> Option<Status> {
    let status = status(line)?;
    let rest = line.trim_start_matches(|c: char| c.is_ascii_uppercase()).trim_start();
    (rest.is_empty() || (rest.starts_with(['[', '(']) && rest.ends_with([']', ')']))).then_some(status)
}

/// The title in a rule such as `=== FAILURES ===`.
pub fn title(line: &str, rule: char) -> Option<&str> {
    let inner = line.strip_prefix(rule)?.strip_suffix(rule)?.trim_matches(rule);
    inner.strip_prefix(' ')?.strip_suffix(' ').filter(|title| !title.trim_matches([rule, ' ']).is_empty())
}

pub fn is_footer(text: &str) -> bool {
    const WORDS: [&str; 7] = [" passed", " failed", " error", " skipped", " deselected", " xfailed", " xpassed"];
    text.starts_with(|c: char| c.is_ascii_digit() || c == 'n')
        && text.ends_with(['s', ')'])
        && FOOTER.is_match(text)
        && (text.starts_with('n') || WORDS.iter().any(|word| text.contains(word)) || text.contains(" warning"))
}

/// The letters of a line of dots, and whether it is the last one.
pub fn progress(line: &str) -> Option<(&str, bool)> {
    let (start, _) = line.strip_suffix(']')?.rsplit_once('[')?;
    let found = start.trim_end().ends_with(|c| ".FEsxXRu,y-".contains(c)).then(|| PROGRESS.captures(line))??;
    Some((found.get(1)?.as_str(), &found[2] == found.get(3).map_or("100", |all| all.as_str())))
}

/// Each place at which the id that `text` starts with may end. Parameters can hold anything, `] - ` included.
pub fn id_ends(text: &str) -> impl Iterator<Item = usize> {
    let names = id::split(text).filter(|(path, _)| !path.contains(" - ")).map_or(0, |(path, _)| path.len());
    let word_end = move |from: usize| text[from..].find(' ').map_or(text.len(), |at| from + at);
    let plain = word_end(names);
    let open = text[names..plain].find('[').map(|at| names + at);
    let closings = open.into_iter().flat_map(move |open| {
        let ends = text[open..].match_indices(']').map(move |(at, _)| open + at + 1);
        ends.filter(|&end| text[end..].is_empty() || text[end..].starts_with([' ', '@'])).take(64).map(word_end)
    });
    closings.chain(open.is_none().then_some(plain))
}

/// A line of `-v`: the id, and its status when that is on the same line.
pub fn verbose(line: &str) -> Option<(&str, Option<Status>)> {
    let (path, _) = id::split(line)?;
    let extension = path.rsplit_once('.')?.1;
    let spaced = path.contains(' ');
    if !extension.chars().all(char::is_alphanumeric) || path.starts_with(' ') || (spaced && status(path).is_some()) {
        return None;
    }
    let status_at = |end: usize| {
        let rest = line[end..].trim_start();
        // `-vv` adds the file of an inherited test: `id <- tests/base.py PASSED`.
        status(rest.strip_prefix("<- ").and_then(|rest| rest.split_once(' ')).map_or(rest, |(_, rest)| rest))
    };
    let ended = id_ends(line).filter_map(|end| Some((&line[..end], Some(status_at(end)?)))).last();
    ended.or_else(|| {
        let whole = id_ends(line).find(|&end| end == line.len() && !line.ends_with("%]"));
        whole.or(id_ends(line).next()).filter(|_| !spaced).map(|end| (&line[..end], None))
    })
}

/// A line of `-v` under xdist: `[gw0] [ 25%] PASSED tests/test_a.py::test_b`.
pub fn worker(line: &str) -> Option<(&str, Status)> {
    let (_, rest) = line.strip_prefix("[gw")?.split_once("] ")?;
    let rest = if rest.starts_with('[') { rest.split_once("] ")?.1 } else { rest };
    let (status, text) = labelled(rest)?;
    Some((&text[..id_ends(text).last()?], status))
}

/// A status and the text from the id on: `FAILED t.py::a - boom`, `SUBFAILED[box] (size=12) t.py::a - boom`.
pub fn labelled(line: &str) -> Option<(Status, &str)> {
    // pytest-subtests puts the label first: `(size=12) SUBFAIL t.py::a`.
    let line = line.find(" SUBFAIL ").filter(|_| line.starts_with(['[', '('])).map_or(line, |at| &line[at + 1..]);
    let status = status(line)?;
    let rest = line.trim_start_matches(|c: char| c.is_ascii_uppercase());
    if !rest.trim_start().starts_with(['[', '(']) {
        return Some((status, rest.strip_prefix(' ')?.trim_start()));
    }
    let colons = rest.find(".py::").or(rest.find("::"))?;
    Some((status, &rest[rest[..colons].rfind(' ')? + 1..]))
}
