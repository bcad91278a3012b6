//! Progress on stderr: a live bar on a terminal, and plain lines anywhere else.

use std::fmt::Display;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::output;

/// The columns that the bar leaves for the spinner and the words, whose end is the time left.
const WORDS: u16 = 72;

fn style(gauge: &str) -> ProgressStyle {
    let style = ProgressStyle::with_template(&format!("{{spinner}} {gauge} {{wide_msg}}"));
    style.expect("the template is valid").progress_chars("█▌░")
}

pub struct Progress(Option<ProgressBar>);

impl Progress {
    /// A bar that is full at `steps`.
    pub fn new(steps: u64) -> Self {
        let live = std::io::stderr().is_terminal()
            && std::env::var_os("CI").is_none()
            && !indicatif::ProgressDrawTarget::stderr().is_hidden();
        Self(live.then(|| {
            // Until a step is done a bar would be empty, and the time shows that something is going on.
            let bar = ProgressBar::new(steps).with_style(style("{elapsed}"));
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        }))
    }

    /// Sets the bar's words. Without a bar, says nothing.
    pub fn status(&self, words: impl Display) {
        self.0.iter().for_each(|bar| bar.set_message(flakehost_report::printable(&words.to_string()).into_owned()));
    }

    /// Moves the bar and sets its words. Without a bar, prints them as a line.
    pub fn step(&self, done: u64, words: impl Display) {
        match &self.0 {
            Some(bar) => {
                let columns = terminal_size::terminal_size_of(std::io::stderr()).map_or(80, |(width, _)| width.0);
                bar.set_style(style(&format!("{{bar:{}}}", columns.saturating_sub(WORDS).clamp(8, 24))));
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
