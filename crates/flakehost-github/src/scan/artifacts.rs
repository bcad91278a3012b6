//! Reports in artifacts as runs for the ledger. They are read whatever the job's outcome, so they give rates.

use anyhow::Result;
use flakehost_core::Kind;
use flakehost_host::read::{Hints, Reading};
use flakehost_host::source;
use flakehost_plugin::Format;
use globset::GlobMatcher;

use super::Record;
use super::evidence::run_of;
use crate::api::{Artifact, Job, WorkflowRun};
use crate::inspect::{Inspector, JobResults};

/// An artifact, with the attempt that made it and the name that it shares with its other attempts.
struct AttemptArtifact<'a> {
    artifact: &'a Artifact,
    attempt: u32,
    attempts: String,
}

/// `jobs` may be empty for a run with one attempt.
pub(super) fn of_run(
    inspector: &Inspector,
    run: &WorkflowRun,
    jobs: &[Job],
    glob: &GlobMatcher,
) -> Result<Vec<Record>> {
    let (repo, mut records) = (inspector.repo, Vec::new());
    let mut artifacts = repo.artifacts(run)?;
    artifacts.retain(|artifact| glob.is_match(&artifact.name));
    for AttemptArtifact { artifact, attempt, attempts } in place(run, jobs, &artifacts) {
        let Some(results) = read(inspector, artifact)?.filter(|results| results.tests().next().is_some()) else {
            continue;
        };
        let (mut record, mut ci) = run_of(repo, run, &format!("artifact {}", artifact.id), Kind::Plain);
        (ci.job, ci.attempt) = (artifact.name.clone(), attempt);
        (record.started, record.sequence) = (artifact.created_at.or(Some(run.started())), attempt);
        (record.ci, record.output) = (Some(ci), Some(format!("{}/attempts/{attempt}", run.html_url)));
        record.environment.os = crate::attempts::os_in(&artifact.name).map(Into::into);
        record.environment.labels.insert("artifact".into(), attempts);
        records.push(Record { run: record, sections: results.sections(|test| Some(test.clone())), lacks_log: false });
    }
    Ok(records)
}

fn read(inspector: &Inspector, artifact: &Artifact) -> Result<Option<JobResults>> {
    let what = format!("artifacts/{}", artifact.id);
    if let Some(results) = inspector.cached(&what) {
        return Ok(Some(results));
    }
    let Some(files) = inspector.repo.download(artifact)? else { return Ok(None) };
    let reports =
        files.into_iter().map(|file| source::decode(file.bytes)).filter(|text| Format::of(text) != Format::Log);
    let readings: Result<Vec<_>, _> = reports.map(|text| inspector.reader.read(text, &Hints::default())).collect();
    let results = JobResults::of_tests(&Reading::all(readings?));
    inspector.store_in_cache(&what, &results);
    Ok(Some(results))
}

/// An artifact names neither its attempt nor its job. The attempt is found by its time, and its name is used as the job's.
fn place<'a>(run: &WorkflowRun, jobs: &[Job], artifacts: &'a [Artifact]) -> Vec<AttemptArtifact<'a>> {
    let mut placed: Vec<AttemptArtifact> = Vec::new();
    for artifact in artifacts {
        let begun = jobs.iter().filter(|job| job.created_at.is_some() && job.created_at <= artifact.created_at);
        let attempt = begun.map(Job::attempt).max().unwrap_or(1);
        let continues = |earlier: &&AttemptArtifact| {
            // `junit-2` after `junit-1` could be another cell of a matrix, but in a green run that one passed too.
            let renumbered = run.succeeded()
                && differ_by_attempt((&earlier.artifact.name, earlier.attempt), (&artifact.name, attempt));
            earlier.attempt < attempt && (earlier.artifact.name == artifact.name || renumbered)
        };
        let own = artifact.name.replace(&run.id.to_string(), "");
        let attempts = placed.iter().find(continues).map_or(own, |earlier| earlier.attempts.clone());
        let taken = placed.iter().any(|other| other.attempt == attempt && other.attempts == attempts);
        placed.push(AttemptArtifact {
            artifact,
            attempt,
            attempts: if taken { format!("{attempts} {}", artifact.id) } else { attempts },
        });
    }
    placed
}

/// Whether two names are the same but for one place, where each has the number of its attempt.
fn differ_by_attempt((a, a_attempt): (&str, u32), (b, b_attempt): (&str, u32)) -> bool {
    let parts = |name| <[u8]>::chunk_by(name, |x, y| x.is_ascii_digit() == y.is_ascii_digit()).collect::<Vec<_>>();
    let (a, b) = (parts(a.as_bytes()), parts(b.as_bytes()));
    let differences: Vec<_> = a.iter().copied().zip(b.iter().copied()).filter(|(a, b)| a != b).collect();
    a.len() == b.len() && differences == [(a_attempt.to_string().as_bytes(), b_attempt.to_string().as_bytes())]
}
