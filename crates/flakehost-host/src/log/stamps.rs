//! The timestamps and job names that CI services put before each line.

use jiff::Timestamp;

/// How the lines of a log begin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stamp {
    /// `2026-01-02T03:04:05.1234567Z `, from GitHub Actions and Azure Pipelines.
    Actions,
    /// `job⇥step⇥` and then an Actions stamp, from `gh run view --log`.
    Columns,
    /// `2026-01-02T03:04:05.123456Z 01O `, or `01O+` for the rest of a line.
    GitLab,
    /// `ESC_bk;t=1767323045123 BEL`
    Buildkite,
    /// `[2026-01-02T03:04:05.123Z] ` or `03:04:05 `, from Jenkins, TeamCity, `ts` and `docker logs -t`.
    Clock,
}

impl Stamp {
    /// The stamp of a log. Programs print times too, so a less distinctive format must be on more lines to count.
    pub fn of(log: &str) -> Option<Self> {
        let sample = super::sample(log, 32 << 10);
        let lines: Vec<&str> = sample.iter().flat_map(|part| part.lines()).filter(|line| !line.is_empty()).collect();
        let jenkins = sample.iter().any(|part| part.contains("[Pipeline] ") || part.contains("Finished: "));
        let least_percent = [
            (Self::Columns, 20),
            (Self::GitLab, 50),
            (Self::Actions, 20),
            (Self::Buildkite, 20),
            (Self::Clock, if jenkins { 30 } else { 95 }),
        ];
        let found = least_percent.into_iter().find(|(stamp, percent)| {
            let stamped = lines.iter().filter(|line| stamp.len(&line.as_bytes()[stamp.columns(line.as_bytes())..]) > 0);
            let stamped = stamped.filter(|line| *stamp != Self::Columns || stamp.columns(line.as_bytes()) > 0);
            stamped.count() * 100 >= lines.len().max(1) * percent
        });
        found.map(|(stamp, _)| stamp)
    }

    /// The length of the job and step names that start the text.
    pub fn columns(self, text: &[u8]) -> usize {
        if self != Self::Columns {
            return 0;
        }
        let mut tabs = memchr::memchr2_iter(b'\t', b'\n', text).take_while(|&at| text[at] == b'\t');
        tabs.nth(1).map_or(0, |at| at + 1)
    }

    /// The length of the stamp that starts the text, or 0.
    pub fn len(self, text: &[u8]) -> usize {
        // A byte order mark, perhaps garbled by a code page, starts each block of an Actions log.
        let lead = text.iter().take(9).take_while(|byte| !byte.is_ascii()).count();
        let start = &text[lead..];
        let rest = match self {
            Self::Actions | Self::Columns => after(start, b"0000-00-00T00:00:00.0000000Z").map(after_space),
            Self::GitLab => after(start, b"0000-00-00T00:00:00.000000Z ").and_then(after_stream),
            Self::Buildkite => after_buildkite(start),
            Self::Clock => after_clock(start),
        };
        rest.map_or(0, |rest| text.len() - rest.len())
    }

    /// The time of the first stamp that has a date and a zone.
    pub fn first_time(self, log: &str) -> Option<Timestamp> {
        super::sample(log, 32 << 10)[0].lines().find_map(|line| {
            let line = &line[self.columns(line.as_bytes())..];
            let stamp = line.get(..self.len(line.as_bytes()))?.trim_start_matches(|c: char| !c.is_ascii_digit());
            match self {
                Self::Buildkite => Timestamp::from_millisecond(stamp.trim_end_matches('\x07').parse().ok()?).ok(),
                _ => stamp.split([' ', ']']).next()?.parse().ok(),
            }
        })
    }
}

/// The text after a start of this shape, in which `0` is any digit. It has no branches, so it compiles to vector code.
fn after<'a, const N: usize>(text: &'a [u8], shape: &[u8; N]) -> Option<&'a [u8]> {
    let (start, rest) = text.split_first_chunk::<N>()?;
    let fits = |all, (byte, want): (&u8, &u8)| all & (byte.wrapping_sub(*want) <= 9 * u8::from(*want == b'0'));
    start.iter().zip(shape).fold(true, fits).then_some(rest)
}

fn after_space(text: &[u8]) -> &[u8] {
    text.strip_prefix(b" ").unwrap_or(text)
}

fn after_stream(text: &[u8]) -> Option<&[u8]> {
    match text {
        [high, low, b'O' | b'E', rest @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
            Some(rest.strip_prefix(b"+").unwrap_or(after_space(rest)))
        }
        _ => None,
    }
}

fn after_buildkite(text: &[u8]) -> Option<&[u8]> {
    let rest = after(text.strip_prefix(b"\x1b").unwrap_or(text), b"_bk;t=0000000000000")?;
    Some(rest.strip_prefix(b"\x07").unwrap_or(rest))
}

fn after_clock(text: &[u8]) -> Option<&[u8]> {
    let bracketed = text.strip_prefix(b"[");
    let text = bracketed.unwrap_or(text);
    let time = after(text, b"0000-00-00T").or_else(|| after(text, b"0000-00-00 ")).unwrap_or(text);
    let rest = after(time, b"00:00:00")?;
    let zone = rest.iter().take(20).take_while(|byte| byte.is_ascii_digit() || b".,Z+-:".contains(byte)).count();
    let mut rest = &rest[zone..];
    if bracketed.is_some() {
        rest = rest.strip_prefix(b"]")?;
    }
    // TeamCity adds a level and a tab.
    match rest {
        [b' ' | b'W' | b'E' | b'i', b':', b'\t', b' ', rest @ ..] => Some(rest),
        [b' ', rest @ ..] => Some(rest),
        [] | [b'\r' | b'\n', ..] => Some(rest),
        _ => None,
    }
}

/// Whether every stamp of this log is followed by a second space, as in the Jenkins timestamper's plain view.
pub fn is_padded(log: &str) -> bool {
    let after_stamps = super::sample(log, 32 << 10)[0].lines().filter_map(|line| after_clock(line.as_bytes()));
    after_stamps.filter(|rest| !rest.is_empty()).all(|rest| rest.starts_with(b" "))
}
