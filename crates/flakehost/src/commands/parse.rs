//! `flakehost parse`: what one file says.

use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use flakehost_host::read::{Reading, Text};
use flakehost_host::{log, source};
use flakehost_report::parse::Report;

use crate::context::Context;
use crate::exit::Exit;
use crate::output;

/// Show what one log or report says: its failed tests, or why the job failed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost parse job.log
  gh run view --log-failed | flakehost parse - --json")]
pub struct Args {
    /// A log, a report, a .gz or a run's .zip; - reads stdin
    file: PathBuf,
    /// Print only the last error lines, without secrets, e-mail addresses or home folders
    #[arg(long)]
    excerpt: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let from_stdin = args.file.as_os_str() == "-";
    let name = if from_stdin { "stdin".to_owned() } else { args.file.display().to_string() };
    let texts = if from_stdin {
        let mut bytes = Vec::new();
        std::io::stdin().take(source::FILE_LIMIT + 1).read_to_end(&mut bytes).context("cannot read stdin")?;
        source::from_bytes(&name, bytes)?.into_iter().map(Text::from).collect()
    } else {
        Text::open(&args.file)?
    };

    let (reader, mut parts, mut cause, mut excerpt) = (context.reader()?, Vec::new(), None, None);
    for text in texts {
        let member = text.name.clone();
        let mut part = reader.read_text(text).with_context(|| member.clone())?;
        let found = reader.job_cause(&part).context(member)?;
        if (args.excerpt && excerpt.is_none()) || (cause.is_none() && found.is_some()) {
            (cause, excerpt) = (found, part.log.as_ref().map(log::excerpt));
        }
        part.log = part.log.filter(|_| parts.is_empty());
        parts.push(part);
    }
    let reading = Reading::all(parts);
    reading.warnings().for_each(|warning| output::warn(format_args!("{name}: {warning}")));
    if context.globals.verbose {
        let used: Vec<&str> = reading.sections.iter().map(|section| section.harness.as_str()).collect();
        output::note(format_args!(
            "offered to: {}\ndetected and read by: {}",
            reader.tried().join(", "),
            used.join(", ")
        ));
    }

    if args.excerpt && context.globals.format() == crate::globals::Format::Text {
        let Some(excerpt) = excerpt else {
            bail!("{name} is a report, not a log. Leave out --excerpt to see its failures")
        };
        output::print(&format!("{}\n", excerpt.trim_end()))?;
        return Ok(vec![]);
    }
    context.emit(&Report {
        sections: &reading.sections,
        complete: reading.is_complete(),
        cause: cause.as_ref(),
        excerpt,
    })?;
    let known_green = reading.log.as_ref().is_some_and(|log| log.succeeded == Some(true));
    if !reading.has_results() && reading.errors().next().is_none() && cause.is_none() && !known_green {
        bail!(
            "{name} holds no test results. If it should, name its harness with --parser, or add a [[parser]] to .flake.toml"
        );
    }
    Ok(vec![])
}
