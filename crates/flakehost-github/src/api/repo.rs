//! One repository: its identity, its files on the default branch, and its pull requests.

use std::cell::OnceCell;

use anyhow::{Context, Result};
use base64::Engine;
use flakehost_core::known::Scope;
use serde::{Deserialize, Serialize};

use super::address::{RepoName, escape};
use super::client::Client;
use super::model::{PullRequest, Repository, WorkflowRun};
use super::refusal::unless;
use super::workflows::Workflow;

/// A repository that the client can see. Its methods are the API's operations.
pub struct Repo {
    pub info: Repository,
    pub(crate) client: Client,
    pub(super) login: OnceCell<String>,
    pub(super) workflows: OnceCell<Vec<Workflow>>,
}

impl Repo {
    /// Looks the repository up. If it was renamed, later requests use its new name.
    pub fn open(client: Client, name: &RepoName) -> Result<Self> {
        let found: Option<Repository> = unless(&[404], client.get(&client.url(&format!("/repos/{name}"))))?;
        let advice = if client.has_token() {
            "the token may see it"
        } else {
            "GH_TOKEN (GH_ENTERPRISE_TOKEN for Enterprise) is set if it is private"
        };
        let info = found.with_context(|| format!("found no repository {name}; check its name, and that {advice}"))?;
        info.full_name.parse::<RepoName>().context("the reply names no repository; check the API address")?;
        Ok(Self { info, client, login: OnceCell::new(), workflows: OnceCell::new() })
    }

    pub(super) fn url(&self, path: &str) -> String {
        self.client.url(&format!("/repos/{}{path}", self.info.full_name))
    }

    /// A cache key that is this server's and repository's own, and outlives a change of name.
    pub(crate) fn key(&self, what: impl std::fmt::Display) -> String {
        self.client.url(&format!("/repositories/{}/{what}", self.info.id))
    }

    /// The branch that a run tested, and the default one.
    pub(crate) fn scope(&self, run: &WorkflowRun) -> Scope {
        let mut scope = Scope::default();
        scope.default_branch = Some(self.info.default_branch.clone());
        let branch = run.head_branch.clone();
        scope.branch =
            if self.is_on_default_branch(run) { branch } else { branch.map(|name| scope.name_of_change(name)) };
        scope
    }

    /// Whether a run tested the default branch itself. A fork's branch can have the same name.
    pub fn is_on_default_branch(&self, run: &WorkflowRun) -> bool {
        // These events run in the default branch's name on behalf of other code.
        let for_other_code = run.is_for_pull_request() || matches!(&*run.event, "workflow_run" | "issue_comment");
        !for_other_code
            && run.head_branch.as_ref() == Some(&self.info.default_branch)
            && run.head_repository.as_ref().is_some_and(|head| head.is(&self.info))
    }

    /// Whether a run tested another repository's code. One whose fork was deleted names none.
    pub fn is_from_fork(&self, run: &WorkflowRun) -> bool {
        run.head_repository.as_ref().is_none_or(|head| !head.is(&self.info))
    }

    /// A text file of the default branch, if it is there.
    pub fn file(&self, path: &str) -> Result<Option<String>> {
        #[derive(Serialize, Deserialize)]
        struct File {
            content: String,
        }
        let path: Vec<String> = path.split('/').map(escape).collect();
        let file: Option<File> = unless(&[404], self.client.get(&self.url(&format!("/contents/{}", path.join("/")))))?;
        let decode = |file: File| {
            let bytes = base64::engine::general_purpose::STANDARD.decode(file.content.replace(['\r', '\n'], ""))?;
            Ok(String::from_utf8(bytes)?)
        };
        file.map(decode).transpose()
    }

    /// The open pull requests whose head is the commit that a run tested.
    pub fn pull_requests(&self, run: &WorkflowRun) -> Result<Vec<u64>> {
        let (Some(head), Some(branch)) = (&run.head_repository, &run.head_branch) else { return Ok(Vec::new()) };
        let matching = |pulls: &[PullRequest]| -> Vec<u64> {
            let ours = pulls.iter().filter(|pull| pull.base.repo.is(&self.info) && pull.head.repo.is(head));
            ours.filter(|pull| pull.head.sha == run.head_sha).map(|pull| pull.number).collect()
        };
        let listed = matching(&run.pull_requests);
        if !listed.is_empty() {
            return Ok(listed);
        }
        // A run lists none for a fork.
        let owner = head.full_name.split('/').next().unwrap_or_default();
        let url = self.url(&format!("/pulls?state=open&head={}", escape(&format!("{owner}:{branch}"))));
        Ok(matching(&self.client.all(&url, |page: Vec<PullRequest>| page)?))
    }
}
