//! A repository's workflows. One is known by its file: a run's own name is a title, which `run-name` can make anything.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::model::WorkflowRun;
use super::repo::Repo;

#[derive(Serialize, Deserialize)]
struct Workflows {
    workflows: Vec<Workflow>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Workflow {
    pub id: u64,
    pub name: String,
    pub path: String,
}

impl Repo {
    /// The workflow with this id, file name, path or name.
    pub fn workflow(&self, wanted: &str) -> Result<Workflow> {
        let all = self.list_workflows()?;
        let file = |workflow: &Workflow| workflow.path.rsplit('/').next().unwrap_or_default().to_owned();
        let exact = all.iter().find(|w| w.id.to_string() == wanted || w.path == wanted || file(w) == wanted);
        let named: Vec<_> = all.iter().filter(|workflow| workflow.name.eq_ignore_ascii_case(wanted)).collect();
        match (exact, named.as_slice()) {
            (Some(workflow), _) | (None, &[workflow]) => Ok(workflow.clone()),
            (None, []) => {
                let files: Vec<_> = all.iter().map(file).collect();
                bail!("{} has no workflow {wanted:?}; it has {files:?}", self.info.full_name)
            }
            (None, several) => {
                let files: Vec<_> = several.iter().map(|workflow| file(workflow)).collect();
                bail!("several workflows are called {wanted:?}; name one by its file: {files:?}")
            }
        }
    }

    fn list_workflows(&self) -> Result<Vec<Workflow>> {
        self.client.all(&self.url("/actions/workflows"), |page: Workflows| page.workflows)
    }

    /// All of them, asked for once. They only give names, so there are none if they cannot be listed.
    pub(crate) fn workflows(&self) -> &[Workflow] {
        self.workflows.get_or_init(|| self.list_workflows().unwrap_or_default())
    }

    /// What a run's workflow is called. It is the same for all of its runs, and no other workflow is called so.
    pub(crate) fn workflow_name(&self, run: &WorkflowRun) -> String {
        let (all, file) = (self.workflows(), run.workflow_file());
        match all.iter().find(|workflow| workflow.id == run.workflow_id) {
            Some(own) if all.iter().any(|other| other.name == own.name && other.path != own.path) => {
                format!("{} ({file})", own.name)
            }
            Some(own) => own.name.clone(),
            None if file.is_empty() => run.name.clone(),
            None => file.into(),
        }
    }
}
