//! Tools that run several commands at once tag each line with its source. This removes the tags, and puts each source's
//! lines together. A harness's own lines can look tagged, so a tag counts only with proof of the tool that wrote it.

use foldhash::{HashMap, HashMapExt};

use super::steps::line_at;

const LONGEST_TAG: usize = 120;
/// What loggers put in brackets.
const LEVELS: [&str; 9] = ["info", "warn", "warning", "error", "debug", "trace", "success", "fatal", "stderr"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Tool {
    /// `tests-1  | text`
    Compose,
    /// `#9 13.07 text`
    BuildKit,
    /// `@acme/web:test: text`
    Turbo,
    /// `@acme/web: text`, also from Nx
    Lerna,
    /// `packages/web test: text`, also from Bun
    Pnpm,
    /// `[web] text`, or Yarn's `[web]: text`
    Concurrently,
    /// `[CI/test]   | text`
    Act,
}

#[derive(Default)]
struct Stream<'a> {
    lines: usize,
    last: &'a str,
    last_at: usize,
    announced: bool,
}

/// The bytes between the lines that are probed for a tag: every line of a small log, and 20,000 of a large one.
pub fn stride(log_len: usize) -> usize {
    log_len / 20_000
}

/// Rewrites a step's output in place, and returns its new length.
pub fn untangle(step: &mut [u8], stride: usize) -> usize {
    let sorted = is_tagged(step, stride).then(|| sort(str::from_utf8(step).ok()?)).flatten();
    let Some(sorted) = sorted.filter(|sorted| sorted.len() <= step.len()) else { return step.len() };
    step[..sorted.len()].copy_from_slice(sorted.as_bytes());
    sorted.len()
}

/// Whether a sample of the lines, with all of the last ones, shows a tool's tags.
fn is_tagged(step: &[u8], stride: usize) -> bool {
    let (mut at, mut seen) = (0, Vec::new());
    while at < step.len() {
        let line = &step[at..step.len().min(at + LONGEST_TAG + 40)];
        let line = line[..memchr::memchr(b'\n', line).unwrap_or(line.len())].utf8_chunks().next();
        if let Some((tool, tag, rest)) = line.and_then(|line| split(line.valid())) {
            if tool.is_distinctive(tag) || tool.announces(rest) {
                return true;
            }
            if !seen.contains(&tool) {
                seen.push(tool);
            }
        }
        let skip = if step.len() - at > stride + (64 << 10) { stride } else { 0 };
        at = memchr::memchr(b'\n', &step[at + skip..]).map_or(step.len(), |end| at + skip + end + 1);
    }
    let (head, tail) =
        (line_at(step, step.len().min(16 << 10)).end, line_at(step, step.len().saturating_sub(16 << 10)).start);
    let ends = [&step[..head], &step[tail..]];
    seen.iter().any(|tool| ends.iter().any(|end| tool.is_named_in(end)))
}

/// The step with each source's lines together, placed at the last tagged line. None if no tag is surely a tool's.
fn sort(step: &str) -> Option<String> {
    let mut streams: HashMap<(Tool, &str), Stream> = HashMap::new();
    for (at, line) in flakehost_plugin::text::lines(step) {
        let Some((tool, tag, rest)) = split(line) else { continue };
        let stream = streams.entry((tool, tag)).or_default();
        *stream = Stream {
            lines: stream.lines + 1,
            last: rest,
            last_at: at,
            announced: stream.announced || tool.announces(rest),
        };
    }
    // A few such lines among many are a service's log that a test captured.
    let composed: usize =
        streams.iter().filter(|((tool, _), _)| *tool == Tool::Compose).map(|(_, stream)| stream.lines).sum();
    let mostly_composed = composed * 2 >= memchr::memchr_iter(b'\n', step.as_bytes()).count();
    let mut named = HashMap::new();
    streams.retain(|&(tool, tag), stream| {
        let named = *named.entry(tool).or_insert_with(|| tool.is_named_in(step.as_bytes()));
        match tool {
            Tool::BuildKit | Tool::Act => true,
            Tool::Compose => (named || (tool.is_distinctive(tag) && mostly_composed)) && !stream.last.contains(" | "),
            Tool::Turbo => stream.announced || (named && stream.lines >= 3),
            Tool::Pnpm => stream.announced || (named && stream.lines >= 3 && tag.contains('/')),
            Tool::Lerna => named && (stream.announced || (tag.starts_with('@') && stream.lines >= 3)),
            Tool::Concurrently => tool.announces(stream.last),
        }
    });
    let end = streams.values().map(|stream| stream.last_at).max()?;
    let end = line_at(step.as_bytes(), end).end;

    let mut sorted = String::with_capacity(step.len());
    let mut texts: std::collections::BTreeMap<usize, String> = std::collections::BTreeMap::new();
    for (_, line) in flakehost_plugin::text::lines(&step[..end]) {
        let tagged = split(line).and_then(|(tool, tag, rest)| {
            // A launcher's plugin learns from this line whose output follows.
            let starts_task =
                (matches!(tool, Tool::Turbo | Tool::Pnpm) && tool.announces(rest)) || rest == "Process started";
            Some((streams.get(&(tool, tag))?.last_at, if starts_task { line } else { rest }))
        });
        match tagged {
            Some((order, rest)) => texts.entry(order).or_default().extend([rest, "\n"]),
            None => sorted.extend([line, "\n"]),
        }
    }
    sorted.extend(texts.values().map(String::as_str).chain([&step[end..]]));
    Some(sorted)
}

/// The tool whose tag a line may start with, the tag, and the rest.
fn split(line: &str) -> Option<(Tool, &str, &str)> {
    let (tool, tag, rest) = match line.as_bytes().first()? {
        b'#' => {
            let (tag, rest) = line.split_once(' ')?;
            let (seconds, rest) = rest.split_at(rest.find(' ').unwrap_or(rest.len()));
            let (whole, fraction) = seconds.split_once('.')?;
            [&tag[1..], whole, fraction].into_iter().all(is_number).then_some((Tool::BuildKit, tag, rest))?
        }
        b'[' => {
            let (tag, rest) = flakehost_plugin::text::cut(line, LONGEST_TAG)
                .split_once(']')
                .map(|(tag, _)| (&tag[1..], &line[tag.len() + 1..]))?;
            match rest.trim_start().strip_prefix('|').filter(|_| rest.starts_with("   ") && tag.contains('/')) {
                Some(rest) => (Tool::Act, tag, rest),
                None if LEVELS.iter().any(|level| tag.trim().eq_ignore_ascii_case(level)) => return None,
                None if tag.split('/').all(is_number) && tag.contains('/') => return None,
                None => (Tool::Concurrently, tag, rest.strip_prefix(':').unwrap_or(rest)),
            }
        }
        b'a'..=b'z' | b'@' | b'.' | b'/' => split_name(line)?,
        _ => return None,
    };
    Some((tool, tag, rest.strip_prefix(' ').or(rest.is_empty().then_some(""))?))
}

fn split_name(line: &str) -> Option<(Tool, &str, &str)> {
    let name_len = |text: &str| {
        text.bytes().take(LONGEST_TAG).take_while(|b| b.is_ascii_alphanumeric() || b"@/._-:".contains(b)).count()
    };
    let (first, rest) = line.split_at(name_len(line));
    if let Some(tag) = first.strip_suffix(':') {
        return match tag.split_once(':') {
            Some((_, task)) => task.starts_with(char::is_alphabetic).then_some((Tool::Turbo, tag, rest)),
            None => Some((Tool::Lerna, tag, rest)),
        };
    }
    if let Some(rest) = rest.trim_start_matches(' ').strip_prefix('|').filter(|_| rest.starts_with(' ')) {
        return Some((Tool::Compose, first, rest));
    }
    let (tag, rest) = line.split_at(first.len() + 1 + name_len(rest.strip_prefix(' ')?));
    // pnpm announces a script as `packages/web test$ jest`, which stays in its stream as `test$ jest`.
    match tag.strip_suffix(':') {
        Some(tag) => Some((Tool::Pnpm, tag, rest)),
        None => rest.starts_with("$ ").then_some((Tool::Pnpm, tag, &line[first.len()..])),
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl Tool {
    /// Whether only this tool writes a tag of this shape.
    fn is_distinctive(self, tag: &str) -> bool {
        match self {
            Self::BuildKit | Self::Act => true,
            Self::Compose => tag.rsplit_once(['-', '_']).is_some_and(|(_, replica)| is_number(replica)),
            _ => false,
        }
    }

    /// Whether the tool itself writes this text under a tag, as it starts or ends the command.
    fn announces(self, text: &str) -> bool {
        let ends_with_code =
            |words| text.rsplit_once(words).is_some_and(|(_, code): (_, &str)| !code.contains([' ', '.']));
        match self {
            Self::Turbo => ["cache miss, ", "cache hit, ", "cache hit (", "cache bypass, "]
                .iter()
                .any(|start| text.starts_with(start)),
            Self::Lerna => ["> ", "$ ", "yarn run v"].iter().any(|start| text.starts_with(start)),
            Self::Pnpm => {
                text.split(' ').next().is_some_and(|script| script.len() > 1 && script.ends_with('$'))
                    || text.starts_with("Exited with code ")
            }
            Self::Concurrently => {
                ends_with_code(" exited with code ") || text.starts_with("Process exited (exit code ")
            }
            _ => false,
        }
    }

    /// Whether the text has an untagged line that only this tool prints.
    fn is_named_in(self, text: &[u8]) -> bool {
        let words: &[&str] = match self {
            Self::Compose => &["Attaching to "],
            Self::Turbo => &["• Packages in scope", "\n Tasks:    ", "ERROR  run failed"],
            Self::Lerna => &["lerna info", "lerna ERR!", "lerna notice", "Lerna (powered by Nx)", " NX  ", "> nx run "],
            Self::Pnpm => &[" workspace projects\n", "ERR_PNPM_RECURSIVE"],
            _ => &[],
        };
        words.iter().any(|word| super::steps::contains(text, word))
    }
}
