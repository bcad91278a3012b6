//! What Ginkgo prints about one spec, between two lines of dashes.

use flakehost_plugin::{patterns, text};

patterns! {
    /// `  /src/cart_test.go:19`
    LOCATION = r"^\s*\S.*\.go:\d+$";
    /// `• [FAILED] [0.1 seconds]`, and version 1's `• Failure [0.1 seconds]` or `•! Panic in Spec Setup (BeforeEach) […]`
    FAILED = r"^(?:[•+]|\[\w+\]) \[(?:FAILED|PANICKED|TIMEDOUT|INTERRUPTED|ABORTED)\]|^(?:[•+](?:!|\.\.\.)? )?(?:Failure|Panic|Timeout)\b.*\[[\d.]+ seconds\]$";
    /// `↺ [FLAKEY TEST - TOOK 2 ATTEMPTS TO PASS] [0.1 seconds]`
    FLAKY = r"^\S+ \[FLAKEY TEST - TOOK (\d+) ATTEMPTS TO PASS\]";
    /// `• [0.002 seconds]`, `• [SLOW TEST:5.1 seconds]`, or in version 1 the bullet, and an `S` for each skipped spec
    PASSED = r"^[•+](?: \[SLOW TEST[^\]]*\])?(?: \[[\d.]+ seconds\])?$|•S*$";
    /// The `[It]` or `[BeforeEach]` that marks which part of a spec failed
    NODE = r"(?:TOP-LEVEL )?\[(?:It|(?:Just)?(?:Before|After)(?:Each|All)|Report(?:Before|After)Each|DeferCleanup[^\]]*|Measurement)\] ?";
    /// `[SynchronizedBeforeSuite]`, which is no spec
    SUITE_NODE = r"^\[(?:(?:Synchronized|Report)?(?:Before|After)Suite|DeferCleanup \(Suite\))\]";
    /// `  [FAILED] Expected`, but not the timeline's `[FAILED] in [It] - …`
    MESSAGE = r"^\s*\[(?:FAILED|PANICKED|TIMEDOUT|INTERRUPTED|ABORTED)\] (.*)";
}

pub enum Block {
    Passed { title: String },
    Flaky { title: String, attempts: usize },
    Failed { title: Option<String>, message: String },
}

pub fn is_suite_node(title: &str) -> bool {
    SUITE_NODE.is_match(title)
}

pub fn unmarked(title: &str) -> String {
    NODE.replace(title, "").trim().to_owned()
}

/// The title that these lines start with: up to three lines, then a location.
fn title(lines: &[&str]) -> Option<String> {
    let lines = &lines[lines.iter().take_while(|line| line.is_empty()).count()..];
    let end = lines.iter().take(4).position(|line| LOCATION.is_match(line)).filter(|&end| end > 0)?;
    Some(unmarked(&lines[..end].iter().map(|line| line.trim()).collect::<Vec<_>>().join(" ")))
}

pub fn read(lines: &[&str]) -> Option<Block> {
    let headed =
        |line: &&str| !line.starts_with(' ') && (line.ends_with(']') || line.trim_end_matches('S').ends_with('•'));
    let headings = || lines.iter().enumerate().filter(|(_, line)| headed(line));
    if let Some((at, heading)) = headings().find(|(_, line)| FAILED.is_match(line)) {
        let rest = &lines[at + 1..];
        let marked = rest.first().filter(|line| NODE.is_match(line)).map(|line| unmarked(line));
        let message = if heading.contains("] [") { message(rest) } else { old_message(rest) };
        return Some(Block::Failed { title: marked, message });
    }
    if let Some((at, found)) = headings().find_map(|(at, line)| Some((at, FLAKY.captures(line)?))) {
        let attempts = found[1].parse().unwrap_or(2).clamp(2, 100);
        return Some(Block::Flaky { title: title(&lines[at + 1..]).or_else(|| title(lines))?, attempts });
    }
    let (at, heading) = headings().find(|(_, line)| PASSED.is_match(line))?;
    // A parallel run prints the verdict first.
    let after = || title(&lines[at + 1..]).filter(|_| heading.ends_with("seconds]") && !heading.contains("SLOW"));
    let title = if at == 0 { after() } else { title(&lines[..at]) }?;
    (!is_suite_node(&title)).then_some(Block::Passed { title })
}

fn message(lines: &[&str]) -> String {
    let start = |(at, line): (usize, &&str)| {
        Some((at, MESSAGE.captures(line).filter(|found| !found[1].starts_with("in ["))?[1].to_owned()))
    };
    let Some((at, first)) = lines.iter().enumerate().find_map(start) else { return String::new() };
    let mut rest = lines[at + 1..].split(|line| line.trim_start().starts_with("In ["));
    let details = text::dedent(rest.next().unwrap_or_default().iter().copied());
    // A panic's value follows its place.
    let value =
        rest.next().filter(|_| first == "Test Panicked").and_then(|lines| lines.iter().find(|line| !line.is_empty()));
    format!("{first}\n{}", value.map_or(&*details, |value| value.trim()))
}

/// Version 1 prints the containers, a blank line, the message, and where it came from.
fn old_message(lines: &[&str]) -> String {
    let body = lines.iter().copied().skip_while(|line| !line.is_empty());
    text::dedent(body.take_while(|line| !LOCATION.is_match(line)))
}
