//! Reads a command's output as it comes, and keeps a bounded part of it.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::Stream;

/// Of longer output, this much of the start and of the end is kept. Harnesses sum up at the end.
const HEAD_BYTES: usize = 16 << 20;
const TAIL_BYTES: usize = 48 << 20;
/// The same in lines. Each line can be a result, which takes a parser many times its length in memory.
const HEAD_LINES: usize = 500_000;
const TAIL_LINES: usize = 1_500_000;
/// A line that the gap cuts is left out whole if it ends within this many bytes.
const CUT_LINE_BYTES: usize = 64 << 10;

pub struct Capture {
    chunks: Receiver<Vec<u8>>,
    echo: Option<&'static Stream>,
    /// How long to sleep when the pipe is closed. It closes just before the command exits, so this starts short.
    pause: Duration,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
    /// When output last came, unless the silence since then has been reported.
    last_heard: Option<Instant>,
}

impl Capture {
    /// Reads the pipe on a thread, because a read cannot be given a timeout on every platform.
    pub fn start(mut pipe: io::PipeReader, echo: Option<&'static Stream>) -> Self {
        let (sender, chunks) = mpsc::sync_channel(16);
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            loop {
                match pipe.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Ok(length @ 1..) if sender.send(buffer[..length].to_vec()).is_ok() => {}
                    _ => return,
                }
            }
        });
        Self {
            chunks,
            echo,
            pause: Duration::from_micros(200),
            head: Vec::new(),
            tail: VecDeque::new(),
            total: 0,
            last_heard: None,
        }
    }

    /// How many bytes have been read.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The start of the output, once for each silence of this length.
    pub fn after_silence(&mut self, length: Duration) -> Option<&[u8]> {
        self.last_heard.take_if(|heard| heard.elapsed() >= length).map(|_| &self.head[..])
    }

    /// Reads for at most `time`. While the echo is too far behind, nothing is read and so the command has to wait.
    pub fn read_for(&mut self, time: Duration) {
        let until = Instant::now() + time;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            if self.echo.is_some_and(Stream::is_full) {
                return thread::sleep(left);
            }
            match self.chunks.recv_timeout(left) {
                Ok(chunk) => self.push(chunk),
                Err(RecvTimeoutError::Timeout) => return,
                Err(RecvTimeoutError::Disconnected) => {
                    thread::sleep(self.pause);
                    self.pause = time.min(self.pause * 5 / 4);
                    return;
                }
            }
        }
    }

    /// Reads to the end of the pipe, and says whether it got there. A process that holds the pipe open is given up on
    /// when it has been silent for `quiet`, or after `longest`.
    pub fn drain(&mut self, quiet: Duration, longest: Duration) -> bool {
        let (began, before) = (Instant::now(), self.total);
        while began.elapsed() < longest && self.total - before < TAIL_BYTES as u64 {
            match self.chunks.recv_timeout(quiet) {
                Ok(chunk) => self.push(chunk),
                Err(reason) => return reason == RecvTimeoutError::Disconnected,
            }
        }
        false
    }

    fn push(&mut self, chunk: Vec<u8>) {
        let (head, tail) = chunk.split_at(chunk.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.drain(..(self.tail.len() + tail.len()).saturating_sub(TAIL_BYTES));
        self.tail.extend(tail);
        (self.total, self.last_heard) = (self.total + chunk.len() as u64, Some(Instant::now()));
        if let Some(echo) = self.echo {
            echo.enqueue(&chunk);
        }
    }

    /// What was kept, and how many bytes from the middle were not.
    pub fn finish(self) -> (Vec<u8>, u64) {
        let Self { head: mut output, tail, total, .. } = self;
        let seam = output.len();
        output.reserve_exact(tail.len() + 64);
        output.extend(tail);
        let unread = total - output.len() as u64;
        let Some(gap) = gap(&output, (unread > 0).then_some(seam)) else { return (output, 0) };
        let dropped = unread + gap.len() as u64;
        output.splice(gap, format!("\n[flakehost left out {dropped} bytes here]\n").into_bytes());
        (output, dropped)
    }
}

/// What to leave out of output that has too many lines, or that already lacks some bytes at `seam`.
fn gap(output: &[u8], seam: Option<usize>) -> Option<Range<usize>> {
    let line_ends = || memchr::memchr_iter(b'\n', output);
    let by_lines = (line_ends().count() > HEAD_LINES + TAIL_LINES)
        .then(|| Some(line_ends().nth(HEAD_LINES - 1)?..line_ends().nth_back(TAIL_LINES)? + 1));
    // Half a line could name a test that does not exist, or hold half a secret.
    let by_bytes = seam.map(|seam| {
        let start = memchr::memrchr(b'\n', &output[..seam]).filter(|start| seam - start < CUT_LINE_BYTES);
        let length = memchr::memchr(b'\n', &output[seam..]).filter(|&length| length < CUT_LINE_BYTES);
        start.unwrap_or(seam)..seam + length.map_or(0, |length| length + 1)
    });
    by_lines.flatten().into_iter().chain(by_bytes).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

#[test]
fn the_gap_takes_whole_lines() {
    assert_eq!(gap(b"one\ntwo\nthree\n", None), None);
    assert_eq!(gap(b"one\ntwo\nthree\n", Some(5)), Some(3..8));
    let endless = b"ok\n".repeat(HEAD_LINES + TAIL_LINES + 5);
    assert_eq!(gap(&endless, None), Some(3 * HEAD_LINES - 1..3 * (HEAD_LINES + 5)));
}
