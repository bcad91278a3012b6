//! The parts of GitHub's REST API that flakehost uses. Open a [`Client`], then a [`Repo`].

mod address;
mod artifacts;
mod cache;
mod client;
mod continuation;
mod issues;
mod jobs;
mod model;
mod refusal;
mod remotes;
mod repo;
mod runs;
mod token;
mod workflows;

pub use address::{ApiUrl, RepoName, RunAddress};
pub use artifacts::ArtifactFile;
pub use cache::Cache;
pub use client::{Client, Settings};
pub(crate) use continuation::Continues;
pub(crate) use issues::IssueIsFull;
pub use issues::{BODY_LIMIT, Posted};
pub use model::{Artifact, Comment, Issue, Job, Repository, Step, User, WorkflowRun};
pub use refusal::{GaveUp, Refused};
pub use remotes::remotes;
pub use repo::Repo;
pub use runs::RunFilter;
pub use token::Token;
pub use workflows::Workflow;
