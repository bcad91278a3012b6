//! Where words go: results to stdout and to `--write` files, everything else to stderr.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
use anstyle::AnsiColor;
use anyhow::{Context as _, Result};
use flakehost_host::process::Stream;
use flakehost_report::{Document, Page, actions};

use crate::globals::{Format, Globals};

pub const ONLY_EXPORT: &str = "only `flakehost export` writes csv and jsonl. Use json, md, html or text";

pub fn choose_colour(globals: &Globals) {
    if globals.no_color {
        ColorChoice::Never.write_global();
    }
}

/// Prints a result, and writes it to each `--write` file.
pub fn emit(globals: &Globals, document: &dyn Document) -> Result<()> {
    // The files come first, because printing waits for the reader.
    let text = render(document, globals.format(), width())?;
    let written = write_files(globals, document);
    print(&text).and(written)
}

/// Writes a result to each `--write` file only.
pub fn write_files(globals: &Globals, document: &dyn Document) -> Result<()> {
    globals.write.iter().try_for_each(|(format, path)| {
        let text = render(document, *format, 100)?;
        write_file(path, &if *format == Format::Text { strip_str(&text).to_string() } else { text })
    })
}

/// Writes a file, making its folder first.
pub fn write_file(path: &Path, text: &str) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn render(document: &dyn Document, format: Format, width: usize) -> Result<String> {
    Ok(match format {
        Format::Text => document.page().terminal(width),
        Format::Md => document.page().markdown(),
        Format::Json => document.json(),
        Format::Html => document.html(),
        Format::Junit => document.junit().context("this command has no JUnit form. Use json, md, html or text")?,
        Format::Csv | Format::Jsonl => anyhow::bail!(ONLY_EXPORT),
    })
}

fn width() -> usize {
    let declared = || std::env::var("COLUMNS").ok()?.parse().ok();
    terminal_size::terminal_size_of(io::stdout())
        .map(|(width, _)| width.0.into())
        .or_else(declared)
        .unwrap_or(100)
        .clamp(40, 140)
}

/// Writes to stdout. A reader that has had enough, as `head` does, is no error.
pub fn print(text: &str) -> Result<()> {
    match Stream::stdout().write(coloured(text, AutoStream::choice(&io::stdout())).as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::TimedOut => warn("nothing reads stdout, so the rest is left out"),
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error).context("cannot write to stdout"),
        _ => {}
    }
    Ok(())
}

fn coloured(text: &str, choice: ColorChoice) -> Cow<'_, str> {
    if choice == ColorChoice::Never && text.contains('\x1b') { strip_str(text).to_string().into() } else { text.into() }
}

/// Writes a frame of a progress bar.
pub fn draw(frame: &str) {
    _ = Stream::stderr().write(frame.as_bytes());
}

/// Adds a page to the job's summary, when this is a GitHub Actions job.
pub fn job_summary(page: &Page) {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return };
    let file = fs::OpenOptions::new().create(true).append(true).open(&path);
    if let Err(error) = file.and_then(|mut file| file.write_all((actions::summary(page) + "\n").as_bytes())) {
        warn(format_args!("cannot write the job summary to {}: {error}", path.display()));
    }
}

fn tell(label: &str, colour: AnsiColor, message: impl Display) {
    let (style, message) = (colour.on_default().bold(), flakehost_report::printable(&message.to_string()).into_owned());
    let label = if label.is_empty() { String::new() } else { format!("{style}{label}:{style:#} ") };
    let line = format!("{label}{}\n", actions::inert(&message));
    // With stderr closed there is nobody left to tell.
    _ = Stream::stderr().write(coloured(&line, AutoStream::choice(&io::stderr())).as_bytes());
}

pub fn error(message: impl Display) {
    tell("error", AnsiColor::Red, message);
}

pub fn warn(message: impl Display) {
    tell("warning", AnsiColor::Yellow, message);
}

/// A line of progress.
pub fn note(message: impl Display) {
    tell("", AnsiColor::White, message);
}
