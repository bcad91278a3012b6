//! flakehost's own stdout and stderr. A thread writes each, so that a reader that stalls cannot hold up a timeout or a
//! signal.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::sync::{Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::{GRACE, POLL, interrupted};

/// How far the echo of a command may fall behind before the command has to wait.
const BACKLOG_BYTES: usize = 16 << 20;
/// Small, so that a slow reader can be told from one that has stopped.
const WRITE_BYTES: usize = 16 << 10;
/// After a timeout, a reader that takes nothing for this long is given up on.
const STALL: Duration = Duration::from_secs(5);

/// One of the two standard streams.
pub struct Stream {
    open: fn() -> Box<dyn Write>,
    writer: Once,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    queue: VecDeque<u8>,
    /// When the write that is under way began.
    writing_since: Option<Instant>,
    /// Why the stream takes no more. All later output is discarded.
    failure: Option<(ErrorKind, String)>,
    waits_for_reader: bool,
}

#[expect(clippy::disallowed_methods, reason = "this is the one writer of the standard streams")]
impl Stream {
    pub fn stdout() -> &'static Self {
        static STDOUT: Stream = Stream::new(|| Box::new(io::stdout()));
        &STDOUT
    }

    pub fn stderr() -> &'static Self {
        static STDERR: Stream = Stream::new(|| Box::new(io::stderr()));
        &STDERR
    }
}

impl Stream {
    const fn new(open: fn() -> Box<dyn Write>) -> Self {
        let state = State { queue: VecDeque::new(), writing_since: None, failure: None, waits_for_reader: true };
        Self { open, writer: Once::new(), state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Writes the bytes as they are, and waits until the reader has them. The wait ends early, with
    /// [`ErrorKind::TimedOut`], only after a signal to end or a run that timed out.
    pub fn write(&'static self, bytes: &[u8]) -> io::Result<()> {
        self.enqueue(bytes);
        self.flush()
    }

    pub(super) fn enqueue(&'static self, bytes: &[u8]) {
        self.writer.call_once(|| _ = thread::spawn(|| self.write_queue()));
        let mut state = self.state();
        if state.failure.is_none() {
            state.queue.extend(bytes);
            self.changed.notify_all();
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.state().queue.len() >= BACKLOG_BYTES
    }

    /// From now on, a reader that has stalled is not waited for.
    pub(super) fn stop_waiting_for_reader(&self) {
        self.state().waits_for_reader = false;
    }

    pub(super) fn flush(&self) -> io::Result<()> {
        let (began, mut state) = (Instant::now(), self.state());
        while !state.queue.is_empty() || state.writing_since.is_some() {
            let stalled = state.writing_since.map_or(Duration::ZERO, |since| since.elapsed());
            if (interrupted() && stalled.max(began.elapsed()) > GRACE) || (!state.waits_for_reader && stalled > STALL) {
                state.queue.clear();
                return Err(io::Error::new(ErrorKind::TimedOut, "nothing is reading it"));
            }
            state = self.changed.wait_timeout(state, 10 * POLL).unwrap_or_else(PoisonError::into_inner).0;
        }
        state.failure.clone().map_or(Ok(()), |(kind, message)| Err(io::Error::new(kind, message)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write_queue(&self) {
        let (mut out, mut state) = ((self.open)(), self.state());
        while state.failure.is_none() {
            state =
                self.changed.wait_while(state, |state| state.queue.is_empty()).unwrap_or_else(PoisonError::into_inner);
            let front = state.queue.as_slices().0;
            let chunk = front[..front.len().min(WRITE_BYTES)].to_vec();
            state.queue.drain(..chunk.len());
            state.writing_since = Some(Instant::now());
            drop(state);

            let written = write_all(&mut *out, &chunk);
            state = self.state();
            state.writing_since = None;
            if let Err(error) = written {
                state.failure = Some((error.kind(), error.to_string()));
                state.queue.clear();
            }
            self.changed.notify_all();
        }
    }
}

fn write_all(out: &mut dyn Write, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match when_ready(|| out.write(bytes))? {
            0 => return Err(ErrorKind::WriteZero.into()),
            written => bytes = &bytes[written..],
        }
    }
    when_ready(|| out.flush())
}

/// Node.js, among others, hands its children a non-blocking pipe, which refuses a write while it is full.
fn when_ready<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match operation() {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                thread::sleep(Duration::from_millis(1));
            }
            result => return result,
        }
    }
}
