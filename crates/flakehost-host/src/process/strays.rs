//! Finds the processes that a command started outside its process group. This needs Linux's `/proc`; elsewhere none
//! are found.

use std::collections::BTreeSet;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, io};

use nix::unistd::Pid;

/// Set to a new value for each command, whose descendants inherit it.
const MARK: &str = "FLAKEHOST_RUN_ID";
/// How many processes a warning names.
const NAMED: usize = 5;

/// A process that left the group.
pub struct Stray {
    pub pid: Pid,
    pub name: String,
    pub holds_output: bool,
    /// Tells it from a later process with the same id.
    started: u64,
}

impl Stray {
    pub fn is_running(&self) -> bool {
        Stat::of(self.pid).is_some_and(|stat| stat.started == self.started && !stat.is_zombie)
    }
}

/// What one command's descendants are recognised by.
pub struct Tracker {
    /// The mark, as `NAME=value`.
    variable: String,
    /// The output pipe, as `/proc` spells it.
    pipe: Option<PathBuf>,
    began: Instant,
}

impl Tracker {
    pub fn mark(command: &mut Command, output: &io::PipeReader) -> Self {
        let id = crate::unique_id();
        command.env(MARK, &id);
        let pipe = fs::read_link(format!("/proc/self/fd/{}", output.as_raw_fd())).ok();
        Self { variable: format!("{MARK}={id}"), pipe, began: Instant::now() }
    }

    pub fn strays(&self, group: Pid) -> Vec<Stray> {
        let Some((own, pipe)) = Stat::of(Pid::this()).zip(self.pipe.as_ref()) else { return Vec::new() };
        // Looking at every process would slow a batch of quick runs. Ids seldom wrap around during one of those.
        let lowest = if self.began.elapsed() < Duration::from_secs(1) { group } else { Pid::from_raw(0) };
        let stray = |pid: Pid| {
            let stat = Stat::of(pid).filter(|stat| stat.group != group && stat.started >= own.started)?;
            let is_output = |fd: &u8| fs::read_link(format!("/proc/{pid}/fd/{fd}")).is_ok_and(|target| target == *pipe);
            let holds_output = [1, 2].iter().any(is_output);
            let is_marked = |all: Vec<u8>| all.split(|&byte| byte == 0).any(|one| one == self.variable.as_bytes());
            let is_ours = holds_output || fs::read(format!("/proc/{pid}/environ")).is_ok_and(is_marked);
            is_ours.then_some(Stray { pid, name: stat.name, holds_output, started: stat.started })
        };
        processes().filter(|&pid| pid > lowest).filter_map(stray).collect()
    }
}

/// Whether every member of a group has exited. In a container, nothing may ever reap them.
pub fn only_zombies(group: Pid) -> bool {
    let mut members = processes().filter_map(Stat::of).filter(|stat| stat.group == group).peekable();
    members.peek().is_some() && members.all(|stat| stat.is_zombie)
}

/// The first few different names, if there are any.
pub fn list(names: impl Iterator<Item = String>) -> Option<String> {
    let names = Vec::from_iter(names.collect::<BTreeSet<_>>());
    let more = if names.len() > NAMED { format!(" and {} more", names.len() - NAMED) } else { String::new() };
    (!names.is_empty()).then(|| names[..names.len().min(NAMED)].join(", ") + &more)
}

fn processes() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw)
}

struct Stat {
    name: String,
    is_zombie: bool,
    group: Pid,
    /// In clock ticks since boot.
    started: u64,
}

impl Stat {
    /// Reads `412 (web server) S 1 412 …`. The name can hold spaces and brackets.
    fn of(pid: Pid) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let line = String::from_utf8_lossy(&bytes);
        let (name, rest) = line.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        Some(Self {
            name: name.to_owned(),
            // A process whose main thread has exited shows as a zombie while its other threads run.
            is_zombie: matches!(fields[0], "Z" | "X") && matches!(*fields.get(17)?, "0" | "1"),
            group: Pid::from_raw(fields.get(2)?.parse().ok()?),
            started: fields.get(19)?.parse().ok()?,
        })
    }
}
