//! One batch of runs on one revision: names each run, keeps its output if it failed, and stores it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use flakehost_core::known::Scope;
use flakehost_core::{Environment, Kind, Note, Provenance, Revision, Run, redact};

use crate::ledger::{Ledger, Writer};
use crate::revision::Snapshot;
use crate::suite::{Execution, Spec};
use crate::{branch, ci, files, log, write};

const LOGS: &str = "logs";
/// Of a longer output, the first quarter of this and the last three are kept.
const LOG_BYTES: usize = 2 << 20;
/// Above either, the oldest kept output is deleted.
const ALL_LOGS_BYTES: u64 = 100 << 20;
const ALL_LOGS_FILES: usize = 500;

pub struct Session {
    root: PathBuf,
    state: PathBuf,
    id: String,
    count: AtomicU32,
    snapshot: Snapshot,
    environment: Environment,
    branch: Option<String>,
    provenance: Option<Box<Provenance>>,
    command: String,
    writer: Mutex<Writer>,
}

impl Session {
    /// Takes the revision, and opens the ledger. Call it before the batch's first run.
    pub fn open(root: &Path, ledger: &Ledger, spec: &Spec, mut environment: Environment) -> Result<Self> {
        let state = crate::writable_state_dir(root, ledger)?;
        environment.dir = (spec.dir != root).then(|| files::shown(&spec.dir, root));
        Ok(Self {
            root: root.into(),
            id: crate::unique_id(),
            count: AtomicU32::new(0),
            writer: Mutex::new(ledger.writer()?),
            snapshot: Snapshot::take(&spec.dir, &state, &ledger.path),
            environment,
            branch: branch::current(root),
            provenance: ci::provenance(),
            command: redact::secrets(spec.command.as_str()).into_owned(),
            state,
        })
    }

    /// The project's root.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder for kept output and other state. It is outside a checkout that cannot be written.
    pub fn state_dir(&self) -> &Path {
        &self.state
    }

    pub fn revision(&self) -> &Revision {
        &self.snapshot.revision
    }

    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// Whether a run is one of this batch.
    pub fn made(&self, run: &Run) -> bool {
        run.batch() == self.id
    }

    /// Whose flakes count as known to this batch.
    pub fn scope(&self) -> Scope {
        let mut scope = branch::scope(&self.root);
        (scope.branch, scope.environment) = (self.branch.clone(), Some(self.environment.clone()));
        scope
    }

    /// The facts of a run, for the caller to amend and [`store`](Self::store). The output of a failed run is kept.
    pub fn describe(&self, execution: &Execution, kind: Kind) -> Result<Run> {
        let sequence = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        let mut run = Run::new(format!("{}-{sequence}", self.id), kind);
        (run.started, run.sequence) = (Some(execution.started), sequence);
        run.duration_ms = execution.duration.as_millis().try_into().ok();
        (run.revision, run.environment) = (Some(self.revision().clone()), self.environment.clone());
        (run.command, run.subset, run.crash) =
            (Some(self.command.clone()), execution.subset || execution.is_one_task, execution.crash.clone());
        (run.branch, run.in_ci, run.provenance) = (self.branch.clone(), ci::is_ci(), self.provenance.clone());
        (run.command_key, run.alone) = (Some(execution.command_key.clone()), execution.alone);
        if run.crash.is_some() || execution.reading.tests().any(|(_, test)| test.ever_failed()) {
            run.output = Some(self.keep_output(&run.id, &execution.output)?);
        }
        Ok(run)
    }

    /// Appends a run to the ledger. If a plugin failed on its output, the run is stored and that is the error.
    pub fn store(&self, run: Run, execution: &Execution) -> Result<()> {
        let kept = run.output.clone().unwrap_or_default();
        self.writer.lock().unwrap_or_else(PoisonError::into_inner).append(run, &execution.reading.sections)?;
        execution.fault.clone().map_or(Ok(()), |fault| Err(anyhow::anyhow!("{fault}. The run's output is in {kept}")))
    }

    pub fn note(&self, note: Note) -> Result<()> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner).note(note)
    }

    fn keep_output(&self, name: &str, output: &str) -> Result<String> {
        let text = if output.len() > LOG_BYTES {
            let head = redact::head(output, LOG_BYTES / 4, log::plain);
            head + "\n[flakehost left out the middle of this output]\n"
                + &redact::tail(output, LOG_BYTES / 4 * 3, log::plain)
        } else {
            redact::secrets(&log::plain(output.to_owned())).into_owned()
        };
        let folder = self.state.join(LOGS);
        let path = folder.join(format!("{name}.log"));
        let written = fs::create_dir_all(&self.state)
            .and_then(|()| write::folder(&self.state, LOGS))
            .and_then(|_| write::replace(&path, text));
        written.with_context(|| format!("cannot keep the run's output in {}", path.display()))?;
        prune(&folder);
        Ok(files::shown(&path, &self.root))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.snapshot.record_written_files();
    }
}

flakehost_plugin::patterns! {
    /// `20260101-093000123-0123abcd-2.log`
    OWN_LOG = r"^[0-9]{8}-[0-9]{9}-[0-9a-f]{8}-[0-9]+\.log$";
}

/// Deletes the oldest kept output. Any other file in the folder is the user's.
fn prune(folder: &Path) {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let entries = all.filter(|entry| OWN_LOG.is_match(&entry.file_name().to_string_lossy()));
    let mut logs: Vec<_> = entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
    logs.sort_by_key(|(meta, _)| std::cmp::Reverse(meta.modified().ok()));
    let mut bytes = 0;
    for (newer, (meta, path)) in logs.iter().enumerate() {
        bytes += meta.len();
        if bytes > ALL_LOGS_BYTES || newer >= ALL_LOGS_FILES {
            // Another batch may have deleted it first.
            _ = fs::remove_file(path);
        }
    }
}
