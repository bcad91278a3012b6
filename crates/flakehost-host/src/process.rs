//! The one way in which flakehost runs a test command: in a process group of its own, with both streams captured.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result, anyhow};
use process_wrap::std::{ChildWrapper, CommandWrap};

/// Of longer output, this much of the start and of the end is kept. Harnesses sum up at the end.
const HEAD_BYTES: usize = 16 << 20;
const TAIL_BYTES: usize = 48 << 20;
/// How long a process has to end after the polite signal.
const GRACE: Duration = Duration::from_secs(2);
/// How long output is awaited once the command has exited: a child that it left behind may hold the pipe for ever.
const DRAIN: Duration = Duration::from_millis(300);
const POLL: Duration = Duration::from_millis(10);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Whether Ctrl-C, or a signal to end, has come since the first command was started.
pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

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

/// Runs a command to its end, and leaves nothing of its process group behind.
pub fn run(launch: &Launch) -> Result<Finished> {
    run_watched(launch, &mut |_| {})
}

/// As [`run`], calling `watch` with the id of the process group about every 10 ms.
pub fn run_watched(launch: &Launch, watch: &mut dyn FnMut(u32)) -> Result<Finished> {
    static HANDLER: Once = Once::new();
    // A program that embeds this crate may have its own handler, and then keeps it.
    HANDLER.call_once(|| _ = ctrlc::set_handler(|| INTERRUPTED.store(true, Ordering::Relaxed)));

    let started = Instant::now();
    let (pipe, mut child) = spawn(launch)?;
    let capture = Arc::new(Mutex::new(Capture::default()));
    let (still_open, closed) = mpsc::channel::<()>();
    let (shared, echo) = (Arc::clone(&capture), launch.echo);
    thread::spawn(move || {
        copy(pipe, &shared, echo);
        drop(still_open);
    });

    let mut pause = Duration::from_micros(200);
    let status = loop {
        // Only the command itself is awaited: the group's own wait would take a leftover child's status for its.
        if let Some(status) = child.inner_mut().try_wait().context("cannot wait for the command")? {
            break status.into();
        }
        let overdue = launch.timeout.filter(|&limit| started.elapsed() >= limit).map(Status::TimedOut);
        if let Some(status) = interrupted().then_some(Status::Interrupted).or(overdue) {
            ask_to_end(&mut *child);
            break status;
        }
        watch(child.id());
        // The pipe closes just before the command exits, so from then on it pays to look often.
        if closed.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Disconnected) {
            thread::sleep(pause);
            pause = POLL.min(pause * 5 / 4);
        }
    };
    let duration = started.elapsed();
    _ = closed.recv_timeout(DRAIN);
    _ = child.start_kill();
    _ = child.inner_mut().wait();
    // What is still in the pipe is read to its end, unless a process outside the group holds it open.
    _ = closed.recv_timeout(GRACE);
    let (output, dropped) = std::mem::take(&mut *capture.lock().unwrap_or_else(PoisonError::into_inner)).finish();
    Ok(Finished { status, output, dropped, duration })
}

fn spawn(launch: &Launch) -> Result<(io::PipeReader, Box<dyn ChildWrapper>)> {
    let (name, args) = launch.argv.split_first().context("the command is empty")?;
    let own_path = launch.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, value)| OsString::from(value));
    let program = which::which_in(name, own_path.or_else(|| std::env::var_os("PATH")), &launch.dir).map_err(|_| {
        anyhow!("cannot run `{name}`: no such program. Check its spelling, and that it is installed and on PATH")
    })?;
    let (pipe, stdout) = io::pipe()?;
    let stderr = stdout.try_clone()?;
    let mut command = CommandWrap::with_new(program, |command| {
        command.args(args).envs(launch.env.iter().cloned()).current_dir(&launch.dir);
        command.stdin(Stdio::null()).stdout(stdout).stderr(stderr);
    });
    #[cfg(unix)]
    command.wrap(process_wrap::std::ProcessGroup::leader());
    #[cfg(windows)]
    command.wrap(process_wrap::std::JobObject);
    Ok((pipe, command.spawn().with_context(|| format!("cannot run `{name}` in {}", launch.dir.display()))?))
}

/// Gives the group a moment to print what it was doing, and to clean up.
fn ask_to_end(child: &mut dyn ChildWrapper) {
    #[cfg(unix)]
    {
        use nix::sys::signal::Signal::{SIGCONT, SIGTERM};
        _ = child.signal(SIGTERM as i32).and_then(|()| child.signal(SIGCONT as i32));
    }
    let asked = Instant::now();
    while cfg!(unix) && asked.elapsed() < GRACE && matches!(child.inner_mut().try_wait(), Ok(None)) {
        thread::sleep(POLL);
    }
}

fn copy(mut pipe: io::PipeReader, capture: &Mutex<Capture>, echo: Echo) {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let chunk = match pipe.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
            Ok(length) => &buffer[..length],
        };
        // The lock is held while echoing, so that a slow reader delays the result instead of cutting it short.
        let mut capture = capture.lock().unwrap_or_else(PoisonError::into_inner);
        capture.push(chunk);
        _ = match echo {
            Echo::Nowhere => Ok(()),
            Echo::Stdout => io::stdout().write_all(chunk).and_then(|()| io::stdout().flush()),
            Echo::Stderr => io::stderr().write_all(chunk),
        };
    }
}

#[derive(Default)]
struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl Capture {
    fn push(&mut self, chunk: &[u8]) {
        let (head, tail) = chunk.split_at(chunk.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend_from_slice(head);
        let excess = (self.tail.len() + tail.len()).saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);
        self.tail.extend(tail);
        self.dropped += excess as u64;
    }

    fn finish(self) -> (Vec<u8>, u64) {
        let Self { mut head, tail, dropped } = self;
        let gap = if dropped > 0 { format!("\n[flakehost left out {dropped} bytes here]\n") } else { String::new() };
        head.reserve_exact(gap.len() + tail.len());
        head.extend_from_slice(gap.as_bytes());
        head.extend(tail);
        (head, dropped)
    }
}
