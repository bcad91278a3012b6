//! pytest's console output. Lines are read by section, since a test's captured output can imitate any of them.

mod conclude;
mod line;
mod session;

use flakehost_plugin::{Parsed, text};

use self::session::{Section, Session};
use crate::id;

const HEADER: &str = "test session starts";
const CONFTEST_ERROR: &str = "ImportError while loading conftest";

pub const MARKERS: [&str; 16] = [
    HEADER,
    "short test summary info",
    CONFTEST_ERROR,
    ".py::",
    " [100%]",
    "= FAILURES =",
    " passed in ",
    " failed in ",
    " skipped in ",
    " deselected in ",
    " warning in ",
    " warnings in ",
    " rerun in ",
    " xfailed in ",
    " xpassed in ",
    "no tests ran in ",
];

pub fn detect(log: &str) -> bool {
    MARKERS.iter().any(|marker| text::lines_with(log, marker).map(str::trim_end).any(is_distinctive))
}

fn is_distinctive(line: &str) -> bool {
    match line::title(line, '=') {
        Some(title) => title == HEADER || title == "short test summary info" || line::is_footer(title),
        None => {
            line.starts_with(CONFTEST_ERROR)
                || line::is_footer(line)
                || line::progress(line).is_some()
                || line::worker(line).is_some()
                || line::verbose(line).is_some_and(|(id, status)| status.is_some() && id.contains(".py::"))
        }
    }
}

pub fn parse(log: &str) -> Parsed {
    let mut sessions = Vec::new();
    let mut session = Session::default();
    // Sessions that a failed test started, and that are quoted in its captured output.
    let mut quoted = 0usize;
    let mut footers_left = text::lines_with(log, " =").filter(|line| is_ruled_footer(line.trim_end())).count();
    for (_, line) in text::lines(log) {
        let line = line.trim_end();
        let title = line::title(line, '=');
        let ruled_footer = title.is_some_and(line::is_footer);
        footers_left = footers_left.saturating_sub(ruled_footer.into());
        let footers_owed = quoted + usize::from(session.has_header);
        // A header may follow other output on its line. After `E` it is part of an exception's message.
        if line.ends_with('=') && line.contains("= test session starts =") && !line.starts_with("E ") {
            if session.section == Section::Captured && footers_left > footers_owed {
                quoted += 1;
            } else if session.section != Section::Captured || footers_left == 0 {
                sessions.extend(std::mem::replace(&mut session, Session::after_header()).finish(None));
            }
        } else if quoted > 0 {
            quoted -= usize::from(ruled_footer);
        } else if ruled_footer || (!session.has_header && line::is_footer(line)) {
            sessions.extend(std::mem::take(&mut session).finish(Some(title.unwrap_or(line))));
        } else if let Some(title) = title {
            session.enter(title);
        } else {
            session.read(line);
        }
    }
    sessions.extend(session.finish(None));
    id::join(sessions)
}

fn is_ruled_footer(line: &str) -> bool {
    line::title(line, '=').is_some_and(line::is_footer)
}
