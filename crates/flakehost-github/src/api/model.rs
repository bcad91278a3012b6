//! The fields of GitHub's replies that we read. Nearly all may be absent or null, whatever the schema says.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

/// Reads null as the type's default.
pub(super) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Repository {
    pub id: u64,
    pub full_name: String,
    /// Empty in the short form that a run carries.
    #[serde(deserialize_with = "or_default")]
    pub default_branch: String,
}

impl Repository {
    /// Whether two are one. The shortest form has no full name.
    pub(super) fn is(&self, other: &Self) -> bool {
        let named = !self.full_name.is_empty() && !other.full_name.is_empty();
        if named { self.full_name.eq_ignore_ascii_case(&other.full_name) } else { self.id == other.id }
    }
}

/// A run at one attempt: the latest, unless another was asked for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkflowRun {
    pub id: u64,
    pub workflow_id: u64,
    /// The workflow's name, or the run's own where the workflow sets `run-name`.
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    /// The workflow's file.
    #[serde(deserialize_with = "or_default")]
    pub path: String,
    pub event: String,
    pub run_attempt: Option<u32>,
    pub status: Option<String>,
    pub conclusion: Option<String>,
    pub head_branch: Option<String>,
    /// The branch's head. A pull request's run tests a merge of this, so two runs with one head may differ.
    pub head_sha: String,
    pub head_repository: Option<Repository>,
    pub html_url: String,
    pub created_at: Timestamp,
    /// When the attempt began.
    pub run_started_at: Option<Timestamp>,
    /// For a completed run, when it ended.
    pub updated_at: Timestamp,
    #[serde(deserialize_with = "or_default")]
    pub(super) pull_requests: Vec<PullRequest>,
}

impl WorkflowRun {
    /// The attempt's number, from 1.
    pub fn attempt(&self) -> u32 {
        self.run_attempt.unwrap_or(1).max(1)
    }

    pub fn started(&self) -> Timestamp {
        self.run_started_at.unwrap_or(self.created_at)
    }

    pub fn is_completed(&self) -> bool {
        self.status.as_deref().map_or(self.conclusion.is_some(), |status| status == "completed")
    }

    pub fn succeeded(&self) -> bool {
        self.conclusion.as_deref() == Some("success")
    }

    pub fn failed(&self) -> bool {
        matches!(self.conclusion.as_deref(), Some("failure" | "timed_out" | "startup_failure"))
    }

    /// Whether it ended, or is held up, with neither a pass nor a failure: cancelled, not approved, or in some new way.
    pub(crate) fn is_inconclusive(&self) -> bool {
        let is_harmless = matches!(self.conclusion.as_deref(), Some("success" | "skipped" | "neutral"));
        self.awaits_approval() || (self.is_completed() && !is_harmless && !self.failed())
    }

    pub(crate) fn awaits_approval(&self) -> bool {
        [&self.status, &self.conclusion]
            .into_iter()
            .flatten()
            .any(|state| state == "action_required" || state == "waiting")
    }

    /// The name of the workflow's file. A workflow that an organisation requires has `@` and a ref after its path.
    pub(crate) fn workflow_file(&self) -> &str {
        let path =
            self.path.split_once('@').filter(|(path, _)| path.ends_with("ml")).map_or(&*self.path, |(path, _)| path);
        path.rsplit('/').next().unwrap_or(path)
    }

    pub fn is_for_pull_request(&self) -> bool {
        self.event.starts_with("pull_request")
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct PullRequest {
    pub number: u64,
    pub head: Branch,
    pub base: Branch,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Branch {
    pub sha: String,
    #[serde(deserialize_with = "or_default")]
    pub repo: Repository,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    pub id: u64,
    pub name: String,
    pub workflow_name: Option<String>,
    pub run_attempt: Option<u32>,
    pub status: String,
    pub conclusion: Option<String>,
    pub created_at: Option<Timestamp>,
    pub started_at: Option<Timestamp>,
    pub completed_at: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    pub html_url: String,
    pub(super) check_run_url: Option<String>,
    /// What `runs-on` asked for.
    #[serde(deserialize_with = "or_default")]
    pub labels: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub name: String,
    pub conclusion: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Artifact {
    pub id: u64,
    /// Two artifacts of one run can share a name.
    pub name: String,
    pub size_in_bytes: u64,
    pub expired: bool,
    pub created_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    pub login: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    #[serde(deserialize_with = "or_default")]
    pub body: String,
    pub state: String,
    pub html_url: String,
    #[serde(deserialize_with = "or_default")]
    pub user: User,
    /// Present when the issue is a pull request.
    pub(super) pull_request: Option<serde_json::Value>,
    pub(crate) closed_at: Option<Timestamp>,
    pub(super) state_reason: Option<String>,
}

impl Issue {
    /// Whether somebody closed it as not worth doing, or as a duplicate.
    pub(crate) fn is_dismissed(&self) -> bool {
        matches!(self.state_reason.as_deref(), Some("not_planned" | "duplicate"))
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Comment {
    pub id: u64,
    #[serde(deserialize_with = "or_default")]
    pub body: String,
    pub html_url: String,
    #[serde(deserialize_with = "or_default")]
    pub user: User,
}
