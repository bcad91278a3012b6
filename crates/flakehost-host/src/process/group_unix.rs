//! A command and its descendants on Unix: a process group, and a watchdog that ends it if flakehost dies first.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{self, SIGCONT, SIGKILL, SIGTERM};
use nix::sys::signal::{kill, killpg};
use nix::unistd::Pid;
use process_wrap::std::{ChildWrapper, CommandWrap, ProcessGroup, ProcessSession};

use super::strays::{self, Stray, Tracker};
use super::{GRACE, QUIET};

pub const END_SIGNAL: i32 = SIGTERM as i32;

pub struct Group {
    leader: Box<dyn ChildWrapper>,
    tracker: Tracker,
    /// None on a system without `/bin/sh`.
    watchdog: Option<Child>,
}

impl Group {
    pub fn spawn(mut command: Command, output: &io::PipeReader) -> io::Result<Self> {
        let tracker = Tracker::mark(&mut command, output);
        let mut command = CommandWrap::from(command);
        // The kernel stops a background group that reads or configures its terminal. In a session of its own the
        // command has no terminal, as in CI, so opening `/dev/tty` fails at once.
        if File::open("/dev/tty").is_ok() {
            command.wrap(ProcessSession);
        } else {
            command.wrap(ProcessGroup::leader());
        }
        let mut watchdog = watchdog().ok();
        let leader = command.spawn();
        if let Some(watchdog) = &mut watchdog {
            match (&leader, &mut watchdog.stdin) {
                (Ok(leader), Some(input)) => _ = input.write_all(format!("{}\n", leader.id()).as_bytes()),
                _ => _ = watchdog.wait(),
            }
        }
        Ok(Self { leader: leader?, tracker, watchdog })
    }

    pub fn id(&self) -> u32 {
        self.leader.id()
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.id().cast_signed())
    }

    /// The status of the command itself, once it has exited. The wrapper's own wait could return a child's.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.leader.inner_mut().try_wait()
    }

    /// Ends what is left of the command, calling `pause` while it waits. Returns warnings about the processes that had
    /// left the group.
    ///
    /// After a command that exited by itself, a daemon that has let go of the output is only named: build tools keep
    /// theirs on purpose, and other builds may be using it.
    pub fn end(mut self, has_exited: bool, pause: &mut dyn FnMut()) -> Vec<String> {
        let strays = self.tracker.strays(self.pid()).into_iter();
        let (ended, mut spared): (Vec<Stray>, Vec<Stray>) = strays.partition(|stray| stray.holds_output || !has_exited);
        let is_gone = |group: &mut Self| !group.is_running() && !ended.iter().any(Stray::is_running);
        if !is_gone(&mut self) {
            self.signal(SIGTERM, &ended);
            self.signal(SIGCONT, &ended);
            if !wait_until(GRACE, pause, || is_gone(&mut self)) {
                self.signal(SIGKILL, &ended);
                wait_until(GRACE, pause, || is_gone(&mut self));
            }
        }
        // One that was told to stop just before the command exited needs a moment.
        wait_until(QUIET, pause, || !spared.iter().any(Stray::is_running));
        spared.retain(Stray::is_running);
        if let Some(watchdog) = &mut self.watchdog {
            _ = watchdog.kill().and_then(|()| watchdog.wait());
        }

        let ended = strays::list(ended.iter().filter(|_| has_exited).map(|stray| format!("`{}`", stray.name)))
            .map(|names| format!("the run left {names} behind with its output open, and flakehost ended it"));
        let spared = strays::list(spared.iter().map(|stray| format!("`{}` (process {})", stray.name, stray.pid)))
            .map(|names| format!("the run left {names} running in the background"));
        ended.into_iter().chain(spared).collect()
    }

    fn is_running(&mut self) -> bool {
        matches!(self.try_wait(), Ok(None)) || (killpg(self.pid(), None).is_ok() && !strays::only_zombies(self.pid()))
    }

    fn signal(&self, signal: Signal, strays: &[Stray]) {
        // A process may have ended since it was last looked at.
        _ = killpg(self.pid(), signal);
        strays.iter().filter(|stray| stray.is_running()).for_each(|stray| _ = kill(stray.pid, signal));
    }
}

fn wait_until(limit: Duration, pause: &mut dyn FnMut(), mut is_done: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !is_done() {
        if began.elapsed() >= limit {
            return false;
        }
        pause();
    }
    true
}

/// A shell that reads a group's id, and ends the group when its input closes. The kernel closes it however flakehost
/// dies, even by SIGKILL. The shell is in a group of its own, so that a signal to flakehost's group misses it.
fn watchdog() -> io::Result<Child> {
    let script = format!(
        "read group || exit; read never
         kill -s TERM -- -$group || exit; kill -s CONT -- -$group; sleep {}; kill -s KILL -- -$group",
        GRACE.as_secs()
    );
    shell(&script).stdin(Stdio::piped()).process_group(0).spawn()
}

/// A script of flakehost's own, which shares no stream, folder or setting with it.
pub fn shell(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script]).current_dir("/").env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}
