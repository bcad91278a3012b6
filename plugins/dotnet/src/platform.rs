//! `dotnet test` on Microsoft.Testing.Platform, which has none of VSTest's loggers, and a filter for each framework.

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{Invocation, Project, Unsupported, remove_options};

use crate::drive::{filter, method};

/// The file that chooses the platform, and those in which a solution names its framework.
pub const FILES: [&str; 5] = [
    "global.json",
    "Directory.Packages.props",
    "Directory.Build.props",
    "test/Directory.Build.props",
    "tests/Directory.Build.props",
];

/// The exit code when only tests failed.
pub const TESTS_FAILED: i32 = 2;
/// The exit code of a project in which the filter matched no test.
const NO_TESTS: &str = "8";

flakehost_plugin::patterns! {
    /// `"runner": "Microsoft.Testing.Platform"`, but not in a comment
    RUNNER = r#"(?im)^[^/\n]*"runner"\s*:\s*"Microsoft\.Testing\.Platform""#;
}

pub fn is_chosen(project: &Project) -> bool {
    project.texts.get("global.json").is_some_and(|text| RUNNER.is_match(text))
}

pub fn select(project: &Project, tests: &[TestId], run: &mut Invocation) -> Result<(), Unsupported> {
    let uses = |package: &str| project.texts.values().any(|text| text.to_lowercase().contains(package));
    let methods = tests.iter().map(method).collect::<Result<Vec<_>, _>>()?;
    if uses("\"xunit.v3") {
        remove_options(&mut run.argv, &["--filter-method"]);
        let wildcard = |method: &&str| if method.contains('.') { (*method).to_owned() } else { format!("*.{method}") };
        run.args(["--filter-method"]).args(methods.iter().map(wildcard));
    } else if uses("\"tunit") {
        remove_options(&mut run.argv, &["--treenode-filter"]);
        let leaves: Vec<String> =
            methods.iter().filter_map(|method| Some(format!("({})", method.rsplit('.').next()?))).collect();
        run.args(["--treenode-filter".into(), format!("/*/*/*/{}", leaves.join("|"))]);
    } else {
        filter(tests, run)?;
    }
    let ignored = remove_options(&mut run.argv, &["--ignore-exit-code"]);
    run.args(["--ignore-exit-code".into(), [ignored, vec![NO_TESTS.into()]].concat().join(";")]);
    Ok(())
}

#[test]
fn each_framework_gets_its_own_filter_and_no_logger() {
    use flakehost_plugin::drive::{Command, Request, Want};

    let driven = |package: &str| {
        let mut request = Request::new(Command::new(["dotnet", "test"]), vec![Want::Only(vec!["A.B.c".into()])]);
        let texts = &mut request.project.texts;
        texts.insert("global.json".into(), r#"{"test": {"runner": "Microsoft.Testing.Platform"}}"#.into());
        texts.insert("Directory.Packages.props".into(), format!(r#"<PackageVersion Include="{package}"/>"#));
        crate::drive::drive(&request).unwrap().argv[2..].join(" ")
    };
    assert_eq!(driven("MSTest"), "--filter FullyQualifiedName=A.B.c --ignore-exit-code 8 --output Detailed");
    assert!(driven("xunit.v3").starts_with("--filter-method A.B.c --"));
    assert!(driven("TUnit").starts_with("--treenode-filter /*/*/*/(c) --"));
}
