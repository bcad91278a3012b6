//! What the compared values of a plain assertion give away.

mod sides;

use flakehost_plugin::patterns;

use crate::message::Line;
use crate::{Finding, Sign};

static REORDERED: Finding = Finding {
    category: "unordered-collection",
    confidence: 0.9,
    hint: "Both sides hold the same items in another order: sort them or compare them as sets, or add an ORDER BY.",
};
static NEARLY_EQUAL: Finding = Finding {
    category: "float-precision",
    confidence: 0.85,
    hint: "The numbers differ only in their last digits: compare them with a tolerance.",
};
static A_TICK_APART: Finding = Finding {
    category: "clock",
    confidence: 0.85,
    hint: "The clock moved between two readings: freeze or inject it, or read it once.",
};
static HOURS_APART: Finding = Finding {
    category: "clock",
    confidence: 0.85,
    hint: "The times differ by a zone's offset: fix the time zone in the test, or compare in UTC.",
};
static OTHER_TIME: Finding = Finding {
    category: "clock",
    confidence: 0.55,
    hint: "The test compares dates or times: freeze the clock, and try it near midnight and month ends.",
};
static GATEWAY_STATUS: Finding = Finding {
    category: "external-service",
    confidence: 0.55,
    hint: "The status says that a service was down or busy: stub it, or keep live calls out of the merge gate.",
};
static MEASURED_TIME: Finding = Finding {
    category: "timing",
    confidence: 0.55,
    hint: "The test seems to bound a measured duration: inject a clock, or leave a margin that a busy machine can meet.",
};

patterns! {
    /// `12`, `0.25`, `1e-07`
    NUMBER = r"[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?";
    /// `23:59:59.250`, `4:30 PM`, `datetime(2025, 1, 2, 23, 59, 59)`
    TIME = r"(?-u)(?:(?:^|[ T'\x22<\[(=])([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:\.[0-9]+)?)|(?u:[ \xA0\x{202F}])?[AaPp][Mm]|['\x22>])|time\([0-9]{4}, [0-9]+, [0-9]+, ([0-9]+), ([0-9]+)(?:, ([0-9]+))?)";
    /// `2025-01-02`, `1/2/2025`, `Jan 2`, `date(2025, 1, 2`, `3 minutes ago`, the zone in `04:05-07:00`
    DATE = r"(?-u)[12][0-9]{3}[-/][01][0-9][-/][0-3][0-9]|[0-9]{1,2}/[0-9]{1,2}/[12][0-9]{3}|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]* [0-9]+|(?:date|time)\([0-9]{4}, [0-9, ]+|:[0-9.]+ ?[-+][01][0-9]:?[0-9]{2}|[0-9a]+ (?:second|minute|hour|day|week|month|year)s? ago";
    /// `"1.2s" is not less than "1s"`, `assert 0.10342597961425781 < 0.1`
    BOUNDED_DURATION = r"(?-u)(?:[0-9] ?(?:ms|s|seconds|milliseconds)\b|timedelta\([a-z=0-9, ]+\))[ -~]{0,20}(?: [<>]=? |less than|greater than|below|above|at least|at most)|(?: [<>]=? |less than|greater than|below|above|at least|at most|under)[ -~]{0,20}[0-9] ?(?:ms|s|seconds|milliseconds)\b|\(1[0-9]{9}\.[0-9]+ - 1[0-9]{9}\.[0-9]+\)";
}

/// What each comparison in the message suggests.
pub fn compare<'a>(lines: &[Line<'a>]) -> Vec<Sign<'a>> {
    let judge = |sides: sides::Sides<'a>| {
        let (left, right) = (&*sides.left, &*sides.right);
        let finding = reordered(left, right)
            .then_some(&REORDERED)
            .or_else(|| times(left, right))
            .or_else(|| numbers(left, right));
        Some((finding?, sides.line))
    };
    let bounds = |line: &&Line| {
        ["<", ">", " than", "below", "above", " at ", "under"].iter().any(|word| line.words.contains(word))
            && ["s ", "s\"", "ms", "s>", " - ", "second"].iter().any(|unit| line.words.contains(unit))
            && BOUNDED_DURATION.is_match(&line.words)
    };
    let measured = lines.iter().find(bounds).map(|line| (&MEASURED_TIME, line.text));
    let status =
        lines.iter().find(|line| compares_gateway_status(&line.words)).map(|line| (&GATEWAY_STATUS, line.text));
    // A layout that is not known still tends to put one value under the other. Times are left out: so do logs.
    let stacked = lines.windows(2).take(12).find_map(|pair| {
        let (upper, lower) = (pair[0].text, pair[1].text);
        let close = || numbers(upper, lower).filter(|finding| finding.category == NEARLY_EQUAL.category);
        Some((reordered(upper, lower).then_some(&REORDERED).or_else(close)?, lower))
    });
    sides::all(lines).into_iter().filter_map(judge).chain([measured, status, stacked].into_iter().flatten()).collect()
}

/// `assert 502 == 200`
fn compares_gateway_status(line: &str) -> bool {
    let has = |codes: &[&str]| line.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| codes.contains(&word));
    has(&["429", "502", "503", "504"]) && has(&["200", "201", "202", "204"])
}

const OPENERS: [char; 7] = ['[', '{', '(', '<', '"', '\'', '`'];
const CLOSERS: [char; 7] = [']', '}', ')', '>', '"', '\'', '`'];

/// Where a value begins and ends among the words round it is not known, so the first few guesses are tried.
fn reordered(left: &str, right: &str) -> bool {
    let (Some(left), Some(right)) =
        (left.rfind(CLOSERS).map(|end| &left[..end]), right.find(OPENERS).map(|start| &right[start..]))
    else {
        return false;
    };
    let lefts: Vec<_> = left.match_indices(OPENERS).take(6).map(|(start, _)| items(&left[start..])).collect();
    let rights: Vec<_> = right.rmatch_indices(CLOSERS).take(4).map(|(end, _)| items(&right[..end])).collect();
    lefts.iter().any(|left| rights.iter().any(|right| is_permutation(left, right)))
}

/// A key stays with its value, so that two values that changed places are not taken for another order.
fn items(value: &str) -> Vec<String> {
    let listed = value.contains([',', '\n']) || value.contains(": ");
    let value = value.replace("\\n", "\n");
    let ends_item = |c: char| ",;&?|\n[]{}()<>".contains(c) || c == ' ' && !listed;
    let bare = |item: &str| item.replace(['"', '\'', '`', '\\'], "").trim().to_owned();
    value.split(ends_item).map(bare).filter(|item| !item.is_empty()).collect()
}

fn is_permutation(left: &[String], right: &[String]) -> bool {
    let sorted = |items: &[String]| {
        let mut items = items.to_vec();
        items.sort_unstable();
        items
    };
    left.len() == right.len() && left != right && sorted(left) == sorted(right)
}

fn times(left: &str, right: &str) -> Option<&'static Finding> {
    // Spares most messages the compiling of the patterns.
    let may_hold_one = |side: &str| side.contains(|c: char| c.is_ascii_digit()) && side.trim().len() > 5;
    if !may_hold_one(left) || !may_hold_one(right) {
        return None;
    }
    let seconds = |side| -> Vec<f64> {
        let of_day = |time: flakehost_plugin::regex::Captures| {
            let parts = time.iter().skip(1).flatten().filter_map(|part| part.as_str().parse::<f64>().ok());
            parts.zip([3600.0, 60.0, 1.0]).map(|(part, unit)| part * unit).sum()
        };
        TIME.captures_iter(side).map(of_day).collect()
    };
    let dates = |side| DATE.find_iter(side).map(|date| date.as_str());
    match differing(&seconds(left), &seconds(right)).map(|(a, b)| (a - b).abs()).next() {
        Some(gap) if gap <= 2.0 || gap == 60.0 || gap >= 86_398.0 => Some(&A_TICK_APART),
        Some(gap) if gap % 1800.0 == 0.0 => Some(&HOURS_APART),
        Some(_) => Some(&OTHER_TIME),
        None => dates(left).zip(dates(right)).any(|(a, b)| a != b).then_some(&OTHER_TIME),
    }
}

fn numbers(left: &str, right: &str) -> Option<&'static Finding> {
    let may_hold_one = |side: &str| side.contains('.') || side.bytes().filter(u8::is_ascii_digit).count() >= 10;
    if !may_hold_one(left) && !may_hold_one(right) {
        return None;
    }
    let all = |side: &str| -> Vec<f64> {
        // Not the parts of a version or an address.
        let alone = |number: &flakehost_plugin::regex::Match| {
            let after = side[number.end()..].strip_prefix('.');
            !side[..number.start()].ends_with('.')
                && !after.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        };
        NUMBER.find_iter(side).filter(alone).filter_map(|number| number.as_str().parse().ok()).collect()
    };
    let (left, right) = (all(left), all(right));
    let pairs: Vec<_> = differing(&left, &right).collect();
    let all_are = |test: fn(f64, f64) -> bool| !pairs.is_empty() && pairs.iter().all(|&(a, b)| test(a, b));
    if all_are(are_close_instants) { Some(&A_TICK_APART) } else { all_are(nearly_agree).then_some(&NEARLY_EQUAL) }
}

/// Pairs the end of the left with the start of the right, since other numbers may stand outside the two values.
fn differing<'n>(left: &'n [f64], right: &'n [f64]) -> impl Iterator<Item = (f64, f64)> + 'n {
    let left = &left[left.len().saturating_sub(right.len())..];
    left.iter().copied().zip(right.iter().copied()).filter(|(a, b)| a != b)
}

/// Whether both count seconds, or their thousandths and so on, from 1970 to about now, and lie seconds apart.
fn are_close_instants(a: f64, b: f64) -> bool {
    [1.0, 1e3, 1e6, 1e9].iter().any(|unit| (1.2e9..2.2e9).contains(&(a / unit)) && (a - b).abs() / unit <= 5.0)
}

/// Amounts of money a cent apart are wrong, not imprecise, so one of the two must have finer digits.
fn nearly_agree(a: f64, b: f64) -> bool {
    let fine = |number: f64| (number * 100.0).round() / 100.0 != number;
    (fine(a) || fine(b)) && ((a - b).abs() <= 1e-4 * a.max(b) || a.min(b) == 0.0 && a.max(b) < 1e-7)
}
