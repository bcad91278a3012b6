//! The supervisor: the one way in which flakehost runs a test command, and makes sure that it ends.

mod capture;
#[cfg_attr(unix, path = "group_unix.rs")]
#[cfg_attr(windows, path = "group_windows.rs")]
mod group;
mod signals;
#[cfg(unix)]
mod strays;
mod stream;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, io};

use anyhow::{Context, Result, anyhow};

use capture::Capture;
use group::Group;
pub use signals::{before_signal_exit, interrupted};
pub use stream::Stream;

/// How long processes have between the request to end and being killed.
const GRACE: Duration = Duration::from_secs(2);
/// Once the command has exited, its children may go on printing until they have been silent for this long.
const QUIET: Duration = Duration::from_millis(300);
/// A command that has been silent for this long is checked for having nothing more to say.
const LINGER: Duration = Duration::from_millis(1500);
const POLL: Duration = Duration::from_millis(10);
/// A command that prints more than this is taken to be stuck in a loop, and is ended.
const OUTPUT_LIMIT_GIB: u64 = 4;

/// A command to run.
#[derive(Debug, Clone, Default)]
pub struct Launch {
    pub argv: Vec<String>,
    /// Variables to set, beside the inherited ones.
    pub env: Vec<(String, String)>,
    pub dir: PathBuf,
    pub timeout: Option<Duration>,
    pub echo: Echo,
}

/// Where the output goes as it comes, besides being captured.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Echo {
    #[default]
    Nowhere,
    Stdout,
    Stderr,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Exited(i32),
    Signalled(i32),
    TimedOut(Duration),
    Interrupted,
}

impl Status {
    pub fn is_success(self) -> bool {
        self == Self::Exited(0)
    }
}

impl From<ExitStatus> for Status {
    fn from(status: ExitStatus) -> Self {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return Self::Signalled(signal);
        }
        Self::Exited(status.code().unwrap_or(-1))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut(limit) => write!(f, "timed out after {}", humantime::format_duration(*limit)),
            Self::Interrupted => f.write_str("was interrupted"),
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: Status,
    /// Both streams, in the order in which they were written.
    pub output: Vec<u8>,
    /// How many bytes from the middle of the output were not kept.
    pub dropped: u64,
    pub duration: Duration,
}

/// A finished command, and what the supervisor had to do about it.
pub(crate) struct Supervised {
    pub finished: Finished,
    /// Why the supervisor ended it, where the status does not say.
    pub ended_because: Option<String>,
    /// The processes that it left behind.
    pub warnings: Vec<String>,
}

/// Runs a command to its end, and leaves nothing of its process group behind.
pub fn run(launch: &Launch) -> Result<Finished> {
    run_watched(launch, &mut |_| {})
}

/// As [`run`], calling `watch` with the id of the process group about every 10 ms.
pub fn run_watched(launch: &Launch, watch: &mut dyn FnMut(u32)) -> Result<Finished> {
    Ok(supervise(launch, watch, &|_| false)?.finished)
}

/// `is_done` is shown the output whenever the command has fallen silent, and may have it ended as timed out.
pub(crate) fn supervise(
    launch: &Launch,
    watch: &mut dyn FnMut(u32),
    is_done: &dyn Fn(&[u8]) -> bool,
) -> Result<Supervised> {
    signals::defer();
    let echo = match launch.echo {
        Echo::Nowhere => None,
        Echo::Stdout => Some(Stream::stdout()),
        Echo::Stderr => Some(Stream::stderr()),
    };
    let started = Instant::now();
    let (pipe, mut group) = spawn(launch)?;
    let mut capture = Capture::start(pipe, echo);

    let mut ended_because = None;
    let (status, has_exited) = loop {
        if let Some(status) = group.try_wait().context("cannot wait for the command")? {
            break (status.into(), true);
        }
        let overdue = launch.timeout.filter(|&limit| started.elapsed() >= limit).map(Status::TimedOut);
        if let Some(status) = interrupted().then_some(Status::Interrupted).or(overdue) {
            break (status, false);
        }
        if capture.total() > OUTPUT_LIMIT_GIB << 30 {
            ended_because = Some(format!("it printed more than {OUTPUT_LIMIT_GIB} GiB, and was ended"));
            break (Status::Signalled(group::END_SIGNAL), false);
        }
        if capture.after_silence(LINGER).is_some_and(is_done) {
            break (Status::TimedOut(Duration::from_millis(started.elapsed().as_millis() as u64)), false);
        }
        watch(group.id());
        capture.read_for(POLL);
    };
    let duration = started.elapsed();

    if has_exited {
        capture.drain(QUIET, GRACE);
    }
    let mut warnings = group.end(has_exited, &mut || capture.read_for(POLL));
    if !capture.drain(GRACE, 2 * GRACE) {
        warnings.push("the run left a process behind that still holds its output open".into());
    }
    if let Some(echo) = echo {
        if !has_exited {
            echo.stop_waiting_for_reader();
        }
        // The capture is whole whatever became of the echo, so the result does not depend on it.
        _ = echo.flush();
    }
    let (output, dropped) = capture.finish();
    Ok(Supervised { finished: Finished { status, output, dropped, duration }, ended_because, warnings })
}

fn spawn(launch: &Launch) -> Result<(io::PipeReader, Group)> {
    let (name, args) = launch.argv.split_first().context("the command is empty")?;
    let own_path = launch.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, value)| OsString::from(value));
    let program = which::which_in(name, own_path.or_else(|| std::env::var_os("PATH")), &launch.dir).map_err(|_| {
        anyhow!("cannot run `{name}`: no such program. Check its spelling, and that it is installed and on PATH")
    })?;
    let (pipe, output) = io::pipe()?;
    let mut command = Command::new(program);
    #[cfg(windows)]
    let args = match (crate::command::line_for_cmd(&launch.argv), args) {
        // The usual quoting of an argument is the C runtime's, which cmd does not read.
        (Some(line), [options @ .., _]) => {
            std::os::windows::process::CommandExt::raw_arg(command.args(options), format!("\"{line}\""));
            &[]
        }
        _ => args,
    };
    command.args(args).envs(launch.env.iter().cloned()).current_dir(&launch.dir);
    command.stdin(Stdio::null()).stderr(output.try_clone()?).stdout(output);
    let group = Group::spawn(command, &pipe);
    Ok((pipe, group.with_context(|| format!("cannot run `{name}` in {}", launch.dir.display()))?))
}
