//! Gathers what one session prints about its tests: while they run, under headings, and in the short summary.

use flakehost_plugin::{Outcome, Results};
use foldhash::{HashMap, HashSet};

use super::line::{self, Status};
use crate::id;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Section {
    #[default]
    Progress,
    Traceback,
    Captured,
    Summary,
    RerunSummary,
    Other,
}

/// The text under one heading of FAILURES or ERRORS.
pub struct Block<'a> {
    pub heading: &'a str,
    pub outcome: Outcome,
    pub lines: Vec<&'a str>,
}

#[derive(Default)]
pub struct Session<'a> {
    pub has_header: bool,
    pub section: Section,
    pub results: Results,
    /// Whether anything was pytest's own. What lies between sessions is not.
    pub begun: bool,
    pub stopped: bool,
    pub timed_out: bool,
    /// Tests whose id was printed and whose status was not, by when they began.
    pub running: HashMap<&'a str, usize>,
    pub latest: Option<&'a str>,
    pub starts: usize,
    pub has_workers: bool,
    /// Tests whose next status belongs to a new attempt.
    pub retrying: HashSet<String>,
    pub failed_statuses: u64,
    pub letters: String,
    pub reached_last_test: bool,
    /// What the headings of this section stand for: none under PASSES or RERUNS.
    pub heading_outcome: Option<Outcome>,
    pub blocks: Vec<Block<'a>>,
    pub summary: Vec<(Status, &'a str)>,
    pub reruns: Vec<&'a str>,
    pub errors: Vec<String>,
}

impl<'a> Session<'a> {
    pub fn after_header() -> Self {
        Self { has_header: true, begun: true, ..Self::default() }
    }

    pub fn enter(&mut self, title: &str) {
        self.stopped |= title.starts_with("xdist: ");
        let (section, outcome) = match title {
            "FAILURES" => (Section::Traceback, Some(Outcome::Failed)),
            "ERRORS" => (Section::Traceback, Some(Outcome::Errored)),
            "PASSES" | "RERUNS" | "XFAILURES" | "XPASSES" => (Section::Traceback, None),
            "rerun test summary info" => (Section::RerunSummary, None),
            "short test summary info" => {
                // An earlier summary was in a test's output.
                self.summary.clear();
                self.begun = true;
                (Section::Summary, None)
            }
            "warnings summary" | "tests coverage" => (Section::Other, None),
            _ if title.starts_with("slowest ") => (Section::Other, None),
            _ => return,
        };
        (self.section, self.heading_outcome) = (section, outcome);
    }

    pub fn read(&mut self, line: &'a str) {
        if self.read_notice(line) {
            return;
        }
        match self.section {
            Section::Progress if line.starts_with(' ') => {}
            Section::Progress => self.read_progress(line),
            Section::Traceback | Section::Captured => self.read_traceback(line),
            Section::Summary => self.summary.extend(line::labelled(line)),
            Section::RerunSummary => self.reruns.extend(line.strip_prefix("RERUN ")),
            Section::Other => {}
        }
    }

    /// Reads a line about the whole run, which may come in any section.
    fn read_notice(&mut self, line: &str) -> bool {
        if let Some(title) = line::title(line, '!') {
            self.stopped |=
                ["stopping after", "Interrupt", "Exit: ", "timeout"].iter().any(|word| title.contains(word));
        } else if line.ends_with("++") && line.contains("+ Timeout +") {
            self.timed_out = true;
            // Under `-v` it shares a line with the test's id.
            return line.starts_with('+');
        } else if line.starts_with("FAIL Required test coverage") || line.starts_with("ERROR: Coverage failure") {
            if !self.errors.iter().any(|error| error.contains("overage")) {
                self.errors.push(line.to_owned());
            }
        } else if line.starts_with("INTERNALERROR>") {
            // Its last line is the exception.
            self.errors.pop_if(|error| error.starts_with("INTERNALERROR>"));
            self.errors.push(line.to_owned());
            self.stopped = true;
        } else if line.starts_with(super::CONFTEST_ERROR) && self.section == Section::Progress {
            self.errors.push(line.to_owned());
            self.begun = true;
        } else {
            return false;
        }
        true
    }

    fn read_progress(&mut self, line: &'a str) {
        if let Some((id, status)) = line::worker(line) {
            self.has_workers = true;
            self.note(id, status);
        } else if let Some((id, status)) = line::verbose(line) {
            if let Some(status) = status.filter(|_| self.has_header || id.contains(".py::") || line.ends_with("%]")) {
                self.note(id, status);
            } else if self.has_header {
                self.starts += 1;
                self.running.insert(id, self.starts);
                self.latest = Some(id);
            }
        } else if let Some((letters, is_last)) = line::progress(line) {
            self.letters.push_str(letters);
            (self.begun, self.reached_last_test) = (true, is_last);
        } else if let (Some(id), Some(status)) = (self.latest, line::lone_status(line)) {
            self.note(id, status);
        }
    }

    fn note(&mut self, printed: &'a str, status: Status) {
        self.begun = true;
        self.latest = self.latest.filter(|latest| *latest != printed);
        self.running.remove(printed);
        let outcome = match status {
            Status::Ended(outcome) => outcome,
            Status::Rerun | Status::SubtestFailed => Outcome::Failed,
            Status::SubtestOther => return,
        };
        self.failed_statuses += u64::from(outcome.is_failure() && status != Status::Rerun);
        let id = id::normalize(printed);
        if self.retrying.remove(&id) {
            self.results.attempt(&id, outcome);
        } else {
            self.results.record(&id, outcome);
        }
        if status == Status::Rerun {
            self.retrying.insert(id);
        }
    }

    fn read_traceback(&mut self, line: &'a str) {
        if let Some(heading) = line::title(line, '_').filter(|title| !title.starts_with("coverage: ")) {
            self.section = Section::Traceback;
            self.blocks.extend(self.heading_outcome.map(|outcome| Block { heading, outcome, lines: Vec::new() }));
        } else if line.starts_with("--") && line::title(line, '-').is_some() {
            self.section = Section::Captured;
        } else if self.section == Section::Traceback
            && let Some(block) = self.blocks.last_mut().filter(|block| Some(block.outcome) == self.heading_outcome)
        {
            block.lines.push(line);
        }
    }
}
