//! Reads a command's output as it comes, and keeps a bounded part of it.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::Stream;

/// Of longer output, this much of the start and of the end is kept. Harnesses sum up at the end.
const HEAD_BYTES: usize = 16 << 20;
const TAIL_BYTES: usize = 48 << 20;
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
        Self { chunks, echo, pause: Duration::from_micros(200), head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    /// How many bytes have been read.
    pub fn total(&self) -> u64 {
        self.total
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
        self.total += chunk.len() as u64;
        if let Some(echo) = self.echo {
            echo.enqueue(&chunk);
        }
    }

    /// What was kept, and how many bytes from the middle were not.
    pub fn finish(self) -> (Vec<u8>, u64) {
        let Self { mut head, mut tail, total, .. } = self;
        let left_out = |head: &Vec<u8>, tail: &VecDeque<u8>| total - (head.len() + tail.len()) as u64;
        if left_out(&head, &tail) > 0 {
            // Half a line could name a test that does not exist, or hold half a secret.
            let is_line_end = |&byte: &u8| byte == b'\n';
            head.truncate(head.len() - head.iter().rev().take(CUT_LINE_BYTES).position(is_line_end).unwrap_or(0));
            tail.drain(..tail.iter().take(CUT_LINE_BYTES).position(is_line_end).unwrap_or(0));
        }
        let dropped = left_out(&head, &tail);
        let gap = if dropped > 0 { format!("\n[flakehost left out {dropped} bytes here]\n") } else { String::new() };
        head.reserve_exact(gap.len() + tail.len());
        head.extend_from_slice(gap.as_bytes());
        head.extend(tail);
        (head, dropped)
    }
}
