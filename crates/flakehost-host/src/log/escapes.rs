//! Terminal escapes, whole or mangled by whatever saved the log.

use memchr::memmem;

/// What the escape character turns into: caret notation, a code page's glyph, a control picture, or nothing.
const STAND_INS: [&str; 6] = ["^[", "←", "␛", "\u{fffd}", "?", ""];
/// Ways to write the escape character in source code. They are a test's own text, so they are kept.
const SPELLED_OUT: [&str; 7] = ["x1b", "x1B", "01b", "01B", "033", "\\e", "{1b}"];

/// The length of the escape that starts the text. One that is never closed is only its first byte.
pub fn len(text: &[u8]) -> usize {
    match text {
        // Jenkins hides its own annotations in concealed text.
        [_, b'[', b'8', b'm', b'h', b'a', b':', rest @ ..] => {
            7 + rest.iter().take_while(|b| b.is_ascii_graphic()).count()
        }
        [_, b'[', rest @ ..] => {
            let parameters = rest.iter().take_while(|byte| (b' '..=b'?').contains(byte)).count();
            if rest.get(parameters).is_some_and(|last| (b'@'..=b'~').contains(last)) { parameters + 3 } else { 1 }
        }
        [_, b']' | b'_' | b'P', rest @ ..] => match memchr::memchr3(b'\x07', b'\x1b', b'\n', rest) {
            Some(end) if rest[end] == b'\x07' => end + 3,
            Some(end) if rest[end..].starts_with(b"\x1b\\") => end + 4,
            _ => 1,
        },
        [_, b'(' | b')', b'0'..=b'Z', ..] => 3,
        [_, b'7' | b'8' | b'=' | b'>' | b'c' | b'M', ..] => 2,
        _ => 1,
    }
}

/// What the escape character was turned into in this log, if its colour codes are mangled.
pub fn stand_in(log: &str) -> Option<&'static str> {
    let mut seen = [0_usize; STAND_INS.len()];
    for part in super::sample(log, 256 << 10) {
        for reset in ["[0m", "[39m", "[0;m", "[m"] {
            for at in memmem::find_iter(part.as_bytes(), reset) {
                let (before, after) = (&part[..at], &part[at + reset.len()..]);
                let Some(kind) = STAND_INS.iter().position(|stand_in| before.ends_with(stand_in)) else { continue };
                // `test_wait[0m]` and `[main]` are not colour.
                let is_text = STAND_INS[kind].is_empty() && (reset == "[m" || after.starts_with([']', 's', '-']));
                seen[kind] += usize::from(!is_text && !before.ends_with('\x1b') && !is_spelled_out(before.as_bytes()));
            }
        }
    }
    let (stand_in, count) = STAND_INS.into_iter().zip(seen).max_by_key(|(_, count)| *count)?;
    (count >= if stand_in.len() > 1 { 1 } else { 2 }).then_some(stand_in)
}

fn is_spelled_out(before: &[u8]) -> bool {
    SPELLED_OUT.iter().any(|spelling| before.ends_with(spelling.as_bytes()))
}

/// Removes the mangled colour from a line, and returns its new length.
pub fn strip_mangled(line: &mut [u8], stand_in: &str) -> usize {
    let (mut read, mut end) = (0, 0);
    while let Some(found) = memchr::memchr(b'[', &line[read..]) {
        line.copy_within(read..=read + found, end);
        (read, end) = (read + found + 1, end + found + 1);
        let digits = line[read..].iter().take_while(|byte| byte.is_ascii_digit() || b";?".contains(byte)).count();
        let (before, after) = (&line[..end - 1], &line[read + digits..]);
        let is_escape = match after {
            _ if !before.ends_with(stand_in.as_bytes()) || is_spelled_out(before) => false,
            [last, ..] if stand_in.len() > 1 => last.is_ascii_alphabetic(),
            // `[m]` and `[0m]` close a colour only when one was opened; `[5m]` and `[5ms]` are durations.
            [b'm', b']', ..] => {
                read != end && matches!(line[read..read + digits], [] | [b'0'] | [b'3', b'9'] | [b'2', b'2'])
            }
            [b'm', b's', b']', ..] => false,
            [b'm', rest @ ..] => digits > 0 || (read != end && !rest.first().is_some_and(u8::is_ascii_lowercase)),
            [b'K', ..] => digits == 1,
            _ => false,
        };
        if is_escape {
            (read, end) = (read + digits + 1, end - 1 - stand_in.len());
        }
    }
    line.copy_within(read.., end);
    end + line.len() - read
}
