//! Progress on stderr: a live bar on a terminal, and plain lines anywhere else.

use std::fmt::Display;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use flakehost_host::process;
use flakehost_report::Output;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle, TermLike};

use crate::output;

/// The columns that the bar leaves for the spinner and the words, whose end is the time left.
const WORDS: u16 = 72;

fn style(gauge: &str) -> ProgressStyle {
    let style = ProgressStyle::with_template(&format!("{{spinner}} {gauge} {{wide_msg}}"));
    style.expect("the template is valid").progress_chars("█▌░")
}

/// A bar whose length is not known yet. It is hidden where stderr is not a terminal.
pub fn counter() -> ProgressBar {
    ProgressBar::with_draw_target(None, terminal().unwrap_or_else(ProgressDrawTarget::hidden))
}

pub struct Progress(Option<ProgressBar>);

impl Progress {
    /// A bar that is full at `steps`.
    pub fn new(steps: u64) -> Self {
        Self(terminal().map(|terminal| {
            // Until a step is done a bar would be empty, and the time shows that something is going on.
            let bar = ProgressBar::with_draw_target(Some(steps), terminal).with_style(style("{elapsed}"));
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        }))
    }

    /// Sets the bar's words. Without a bar, says nothing.
    pub fn status(&self, words: impl Display) {
        self.0.iter().for_each(|bar| bar.set_message(Output::text(&words.to_string()).as_str().replace('\n', " ")));
    }

    /// Moves the bar and sets its words. Without a bar, prints them as a line.
    pub fn step(&self, done: u64, words: impl Display) {
        match &self.0 {
            Some(bar) => {
                bar.set_style(style(&format!("{{bar:{}}}", columns().saturating_sub(WORDS).clamp(8, 24))));
                bar.set_position(done);
            }
            None => output::note(&words),
        }
        self.status(words);
    }

    /// Moves the bar. Without a bar, says nothing.
    pub fn advance(&self, done: u64) {
        self.0.iter().for_each(|bar| bar.set_position(done));
    }

    /// Lets `print` write to stderr without tearing the bar.
    pub fn aside(&self, print: impl FnOnce()) {
        match &self.0 {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn columns() -> u16 {
    output::terminal_columns().unwrap_or(80)
}

/// Where a bar is drawn, if a person is watching.
fn terminal() -> Option<ProgressDrawTarget> {
    let is_watched = output::terminal_columns().is_some() && std::env::var_os("CI").is_none();
    (is_watched && !ProgressDrawTarget::stderr().is_hidden()).then(|| {
        process::before_signal_exit(|| output::draw(CLEAR_LINE));
        ProgressDrawTarget::term_like_with_hz(Box::new(OneLine::default()), 20)
    })
}

const CLEAR_LINE: &str = "\r\x1b[2K";

/// The terminal's last line, less a margin. indicatif pads a bar to the full width, so without the margin the `^C` that
/// the terminal echoes would wrap to a new line, and leave the bar behind on the old one.
#[derive(Debug, Default)]
struct OneLine {
    frame: Mutex<String>,
}

impl TermLike for OneLine {
    fn width(&self) -> u16 {
        columns().saturating_sub("^C^C".len() as u16).max(1)
    }

    fn move_cursor_up(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_down(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_right(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_left(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(text)
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        self.frame.lock().iter_mut().for_each(|frame| frame.push_str(text));
        Ok(())
    }

    fn clear_line(&self) -> io::Result<()> {
        self.write_str(CLEAR_LINE)
    }

    fn flush(&self) -> io::Result<()> {
        self.frame.lock().iter_mut().for_each(|frame| output::draw(&std::mem::take(&mut **frame)));
        Ok(())
    }
}
