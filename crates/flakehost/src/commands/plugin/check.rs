//! `flakehost plugin check`: the SDK's conformance kit, run on a library with the host's own log cleaner.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use flakehost_host::{loader, log, source};
use flakehost_plugin::Format;
use flakehost_plugin::kit::{self, Options, Problem};
use flakehost_report::json::Json;
use flakehost_report::{Document, Line, Page, Tone};
use schemars::JsonSchema;
use serde::Serialize;

use crate::exit::Exit;
use crate::globals::Globals;
use crate::output;

/// The promises that a plugin breaks.
#[derive(Serialize, JsonSchema)]
struct Checked {
    name: String,
    version: String,
    /// The fixtures that it was checked on.
    fixtures: Vec<String>,
    problems: Vec<Broken>,
}

flakehost_report::json_document!(Checked, "plugin-check");

#[derive(Serialize, JsonSchema)]
struct Broken {
    /// The fixture, when the check used one.
    fixture: Option<String>,
    /// The promise.
    check: &'static str,
    detail: String,
}

pub fn run(globals: &Globals, library: &Path, fixtures: &[PathBuf]) -> Result<Vec<Exit>> {
    let plugin = loader::load(library)?;
    let mut options = Options::default();
    options.clean = |raw| if Format::of(raw) == Format::Log { log::clean(raw.into()).text } else { raw.into() };
    let broken = |fixture: Option<&String>, problem: Problem| Broken {
        fixture: fixture.cloned(),
        check: problem.check.describe(),
        detail: problem.detail,
    };
    let info = plugin.info();
    let problems = kit::check_plugin(&*plugin).into_iter().map(|problem| broken(None, problem)).collect();
    let mut checked = Checked { name: info.name, version: info.version, fixtures: Vec::new(), problems };
    for file in files(fixtures)? {
        for source in source::open(&file)? {
            let found = kit::check_fixture(&*plugin, &source.text, &options);
            checked.problems.extend(found.into_iter().map(|problem| broken(Some(&source.name), problem)));
            checked.fixtures.push(source.name);
        }
    }
    if fixtures.is_empty() {
        output::warn("most checks need a fixture: name some of the output that the plugin reads");
    }
    output::emit(globals, &checked)?;
    Ok(if checked.problems.is_empty() { vec![] } else { vec![Exit::Broken] })
}

fn files(named: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let (folders, mut files): (Vec<PathBuf>, Vec<PathBuf>) = named.iter().cloned().partition(|path| path.is_dir());
    for folder in folders {
        let entries = folder.read_dir().with_context(|| format!("cannot list {}", folder.display()))?;
        let before = files.len();
        files.extend(entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file()));
        ensure!(files.len() > before, "{} holds no fixture. Save some of the harness's output there", folder.display());
    }
    files.sort();
    Ok(files)
}

impl Document for Checked {
    fn page(&self) -> Page {
        let (tone, verdict) =
            if self.problems.is_empty() { (Tone::Good, "conforms") } else { (Tone::Bad, "does not conform") };
        let fixtures = match self.fixtures.len() {
            1 => "1 fixture".to_owned(),
            count => format!("{count} fixtures"),
        };
        let problem = |Broken { fixture, check, detail }: &Broken| {
            let place = fixture.as_ref().map_or(Line::new(), |fixture| Line::new().code(fixture).text(": "));
            place.text(format!("failed \"{check}\": {detail}"))
        };
        let mut page = Page::new();
        page.text(
            Line::new()
                .toned(tone, format!("{} {} {verdict}", self.name, self.version))
                .text(format!(", on {fixtures}.")),
        );
        page.bullets(self.problems.iter().map(problem));
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }
}
