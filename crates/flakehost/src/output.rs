//! The one exit for text: results go to stdout and to `--write` files, everything else to stderr.
//!
//! Only an [`Output`] is written, and clippy refuses any other use of the standard streams.

#![expect(clippy::disallowed_methods, reason = "this is the one exit")]

use std::borrow::Cow;
use std::fmt::Display;
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
use anstyle::AnsiColor;
use anyhow::{Context as _, Result};
use flakehost_host::command::Shell;
use flakehost_host::process::{Echo, Stream};
use flakehost_report::export::{Encoding, Export, Table};
use flakehost_report::{Document, Form, Output, Page};

use crate::globals::{Format, Globals};

pub const ONLY_EXPORT: &str = "only `flakehost export` writes csv and jsonl. Use json, md, html or text";

pub fn choose_colour(globals: &Globals) {
    if globals.no_color {
        ColorChoice::Never.write_global();
    }
}

/// Prints a result, and writes it to each `--write` file.
pub fn emit(globals: &Globals, document: &dyn Document) -> Result<()> {
    let output = render(document, globals.format(), width())?;
    // The files come first, because printing waits for the reader.
    let written = write_files(globals, document);
    to_stdout(&output).and(written)
}

/// Writes a result to each `--write` file only.
pub fn write_files(globals: &Globals, document: &dyn Document) -> Result<()> {
    globals.write.iter().try_for_each(|(format, path)| {
        write_file(path, &coloured(&render(document, *format, 100)?, ColorChoice::Never))
    })
}

/// Writes a file as it is, making its folder first. It is for rendered results, and for the user's own config.
pub fn write_file(path: &Path, text: &str) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn render(document: &dyn Document, format: Format, width: usize) -> Result<Output> {
    let form = match format {
        Format::Text => return Ok(Output::terminal(document.page(), width, &|posix| Shell::of_user().spell(posix))),
        Format::Md => Form::Markdown,
        Format::Json => Form::Json,
        Format::Html => Form::Html,
        Format::Junit => Form::Junit,
        Format::Csv | Format::Jsonl => anyhow::bail!(ONLY_EXPORT),
    };
    Output::document(document, form).context("this command has no JUnit form. Use json, md, html or text")
}

fn width() -> usize {
    let declared = || std::env::var("COLUMNS").ok()?.parse().ok();
    terminal_size::terminal_size_of(io::stdout())
        .map(|(width, _)| width.0.into())
        .or_else(declared)
        .unwrap_or(100)
        .clamp(40, 140)
}

/// A POSIX command for the reader's shell, to stand inside a message.
pub fn spelled(posix: &str) -> String {
    let masked = flakehost_host::redact::secrets(posix);
    Shell::of_user().spell(&masked).unwrap_or_else(|| masked.into_owned())
}

/// Prints plain text.
pub fn print(text: &str) -> Result<()> {
    to_stdout(&Output::text(text))
}

/// Prints a text that is made from the program's own definitions alone, such as a man page. Its tabs must stay.
pub fn print_generated(text: &str) -> Result<()> {
    delivered(Stream::stdout().write(text.as_bytes()))
}

/// Prints a table as it is made, since it can be larger than memory.
pub fn print_table(export: &Export, table: Table, encoding: Encoding) -> Result<()> {
    struct Stdout;
    impl Write for Stdout {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Stream::stdout().write(bytes).map(|()| bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut out = io::BufWriter::with_capacity(1 << 20, Stdout);
    delivered(export.write(table, encoding, &mut out).and_then(|_| out.flush()))
}

/// Prints GitHub Actions annotations where the suite's own output went.
pub fn annotations(lines: &[String], echo: Echo) -> Result<()> {
    let output = Output::annotations(lines);
    if echo == Echo::Stdout {
        return to_stdout(&output);
    }
    to_stderr(&output);
    Ok(())
}

/// Adds a page to the job's summary, when this is a GitHub Actions job.
pub fn job_summary(page: &Page) {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return };
    let file = fs::OpenOptions::new().create(true).append(true).open(&path);
    if let Err(error) = file.and_then(|mut file| file.write_all(Output::job_summary(page).as_str().as_bytes())) {
        warn(format_args!("cannot write the job summary to {}: {error}", path.display()));
    }
}

pub fn error(message: impl Display) {
    to_stderr(&Output::labelled("error:", AnsiColor::Red.on_default().bold(), &message.to_string()));
}

pub fn warn(message: impl Display) {
    to_stderr(&Output::labelled("warning:", AnsiColor::Yellow.on_default().bold(), &message.to_string()));
}

/// A line of progress.
pub fn note(message: impl Display) {
    to_stderr(&Output::text(&format!("{message}\n")));
}

/// The width of stderr, when it is a terminal.
pub fn terminal_columns() -> Option<u16> {
    io::stderr().is_terminal().then(|| terminal_size::terminal_size_of(io::stderr()).map_or(80, |(width, _)| width.0))
}

/// Writes a frame of a progress bar, whose words have been through [`Output::text`].
pub fn draw(frame: &str) {
    _ = Stream::stderr().write(frame.as_bytes());
}

fn to_stdout(output: &Output) -> Result<()> {
    delivered(Stream::stdout().write(coloured(output, colour(io::stdout())).as_bytes()))
}

fn to_stderr(output: &Output) {
    // With stderr closed there is nobody left to tell.
    _ = Stream::stderr().write(coloured(output, colour(io::stderr())).as_bytes());
}

/// A reader that has had enough, as `head` does, is no error.
fn delivered(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::TimedOut => warn("nothing reads stdout, so the rest is left out"),
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error).context("cannot write to stdout"),
        _ => {}
    }
    Ok(())
}

/// Whether a stream takes colour. Asking also switches a Windows console to understanding it.
fn colour(stream: impl anstream::stream::RawStream) -> ColorChoice {
    AutoStream::auto(stream).current_choice()
}

fn coloured(output: &Output, choice: ColorChoice) -> Cow<'_, str> {
    match output.as_str() {
        text if choice == ColorChoice::Never && text.contains('\x1b') => strip_str(text).to_string().into(),
        text => text.into(),
    }
}
