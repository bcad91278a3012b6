//! What each job of a run did from one attempt to the next. The API knows a job only by its name.

use std::collections::BTreeMap;

use crate::api::Job;

impl Job {
    pub(crate) fn attempt(&self) -> u32 {
        self.run_attempt.unwrap_or(1)
    }

    pub(crate) fn passed(&self) -> bool {
        self.conclusion.as_deref() == Some("success")
    }

    pub(crate) fn was_cancelled(&self) -> bool {
        self.conclusion.as_deref() == Some("cancelled")
    }

    /// A job that timed out is reported as cancelled, so a cancelled one may have failed.
    pub(crate) fn is_red(&self) -> bool {
        matches!(self.conclusion.as_deref(), Some("failure" | "timed_out" | "cancelled"))
    }

    pub(crate) fn seconds(&self) -> Option<u64> {
        self.completed_at?.duration_since(self.started_at?).as_secs().try_into().ok()
    }

    pub(crate) fn failed_step(&self) -> Option<&str> {
        let with = |conclusion| self.steps.iter().find(|step| step.conclusion.as_deref() == Some(conclusion));
        with("failure").or_else(|| with("timed_out")).or_else(|| with("cancelled")).map(|step| step.name.as_str())
    }

    /// `linux`, `macos` or `windows`, from the runner's labels or else the job's name.
    pub(crate) fn os(&self) -> Option<&'static str> {
        self.labels.iter().chain([&self.name]).find_map(|text| os_in(text))
    }

    /// A re-run lists the jobs that it did not repeat again, with a new id but their old times.
    fn is_copy_of(&self, earlier: &Self) -> bool {
        let same_times = self.started_at.is_some()
            && (self.started_at, self.completed_at) == (earlier.started_at, earlier.completed_at);
        earlier.attempt() < self.attempt() && self.conclusion == earlier.conclusion && same_times
    }

    fn ended_before_it_was_created(&self) -> bool {
        self.attempt() > 1 && self.completed_at.is_some() && self.completed_at < self.created_at
    }
}

/// The operating system that a label or a name mentions.
pub(crate) fn os_in(text: &str) -> Option<&'static str> {
    text.to_lowercase().split(|c: char| !c.is_ascii_alphabetic()).find_map(|word| match word {
        "ubuntu" | "linux" | "debian" => Some("linux"),
        "macos" | "mac" | "osx" | "darwin" | "xcode" => Some("macos"),
        "windows" | "win" => Some("windows"),
        _ => None,
    })
}

/// The jobs of one name.
pub(crate) struct JobAttempts<'a> {
    /// Those that really ran, oldest first.
    pub ran: Vec<&'a Job>,
    /// Those of the latest attempt. Where that lists a copy of a job that it did not re-run, this is the original.
    pub standing: Vec<&'a Job>,
    /// Whether one attempt has two jobs of this name. A re-run then cannot be matched with its failure.
    ambiguous: bool,
}

impl<'a> JobAttempts<'a> {
    /// Groups jobs that are in order of attempt.
    pub fn all(jobs: &'a [Job]) -> Vec<Self> {
        let mut by_name = BTreeMap::<&str, Vec<&Job>>::new();
        jobs.iter().for_each(|job| by_name.entry(&job.name).or_default().push(job));
        by_name.into_values().map(|listed| Self::of(&listed)).collect()
    }

    fn of(listed: &[&'a Job]) -> Self {
        let mut attempts = Self { ran: Vec::new(), standing: Vec::new(), ambiguous: false };
        for attempt in listed.chunk_by(|a, b| a.attempt() == b.attempt()) {
            attempts.ambiguous |= attempt.len() > 1;
            let mut before = std::mem::take(&mut attempts.standing);
            for &job in attempt {
                let copied = before.iter().position(|earlier| job.is_copy_of(earlier));
                let copied = copied.or((job.ended_before_it_was_created() && before.len() == 1).then_some(0));
                attempts.standing.push(copied.map_or(job, |at| before.remove(at)));
                attempts.ran.extend((copied.is_none() && !job.ended_before_it_was_created()).then_some(job));
            }
        }
        attempts
    }

    /// The first later job that passed. A job that is absent from a later attempt has not.
    pub fn recovery_of(&self, failed: &Job) -> Option<&'a Job> {
        self.ran.iter().copied().find(|job| !self.ambiguous && job.attempt() > failed.attempt() && job.passed())
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    /// A job that was created with its attempt, and ran in `ran_in`.
    fn job(id: u64, attempt: u32, ran_in: i64, conclusion: &str) -> Job {
        let mut job = Job::default();
        let at = |seconds| Timestamp::from_second(seconds).ok();
        (job.id, job.run_attempt, job.conclusion) = (id, Some(attempt), Some(conclusion.into()));
        (job.created_at, job.started_at) = (at(i64::from(attempt) * 100), at(ran_in * 100));
        job.completed_at = at(ran_in * 100 + 50);
        job
    }

    #[test]
    fn a_copy_is_no_second_observation() {
        let jobs = [job(1, 1, 1, "failure"), job(2, 2, 1, "failure"), job(3, 3, 3, "success"), job(4, 4, 3, "success")];
        let attempts = &JobAttempts::all(&jobs)[0];
        assert_eq!(attempts.ran.iter().map(|job| job.id).collect::<Vec<_>>(), [1, 3]);
        assert_eq!((attempts.standing[0].id, attempts.recovery_of(&jobs[0]).unwrap().id), (3, 3));
    }

    #[test]
    fn namesakes_prove_no_recovery() {
        let jobs = [job(1, 1, 1, "failure"), job(2, 1, 1, "success"), job(3, 2, 2, "success"), job(4, 2, 1, "failure")];
        let attempts = &JobAttempts::all(&jobs)[0];
        assert!(attempts.recovery_of(&jobs[0]).is_none());
        assert_eq!(attempts.standing.iter().map(|job| job.id).collect::<Vec<_>>(), [3, 1]);
    }
}
