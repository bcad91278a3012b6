//! `affected` with real runners.

mod by_imports;
mod pytest;

use serde_json::Value;

use crate::support::Project;

/// A committed project, with a recording of that commit.
struct Recorded(Project);

impl Recorded {
    fn new(project: Project, command: &str, files: &[(&str, &str)]) -> Self {
        project.write(".flake.toml", format!("[run]\ncommand = '{command}'\n"));
        project.write(".gitignore", "__pycache__\ntarget\nnode_modules\n.coverage\n");
        files.iter().for_each(|(file, text)| _ = project.write(file, text));
        project.commit();
        project.sh("flakehost affected record --fail-on-test-failure").expect(0);
        Self(project)
    }

    /// What `affected ACTION` says after a shell command has changed the project. The change is then undone.
    #[track_caller]
    fn after(&self, change: &str, action: &str, code: i32) -> Value {
        self.0.sh(change).expect(0);
        let said = self.0.sh(&format!("flakehost affected {action} --json")).expect(code).json();
        self.0.sh("git checkout -q . && git clean -qfd -e .flake").expect(0);
        said
    }

    /// Asserts that a change selects just these tests, by the last word of their ids, and that one of them fails.
    #[track_caller]
    fn breaks(&self, change: &str, selected: &str) {
        let ran = self.after(change, "run", 1);
        assert_eq!(ran["fallback"], Value::Null, "{change}");
        assert_eq!(names(&ran).join(" "), selected, "{change}: {ran:#}");
        assert_eq!(ran["executed"], names(&ran).len(), "{change}: {ran:#}");
    }

    #[track_caller]
    fn selects_everything(&self, change: &str, kind: &str) {
        let plan = self.after(change, "plan", 0);
        assert_eq!(plan["fallback_kind"], kind, "{change}: {plan:#}");
        assert_eq!(plan["total"], names(&plan).len(), "{change}: {plan:#}");
    }
}

fn names(plan: &Value) -> Vec<&str> {
    let ids = plan["selected"].as_array().unwrap().iter().map(|test| test["id"].as_str().unwrap());
    let mut names: Vec<&str> =
        ids.map(|id| id.rsplit([':', ' ']).next().unwrap().trim_start_matches("test_")).collect();
    names.sort_unstable();
    names
}
