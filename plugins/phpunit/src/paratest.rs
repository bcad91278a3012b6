//! ParaTest, which `--parallel` starts too. Before version 7 it rejects `--filter`.

use flakehost_plugin::drive::Project;

/// The files that show its version, the surest first.
pub const FILES: [&str; 2] = ["composer.lock", "composer.json"];

const FILTERS_SINCE: u32 = 7;

flakehost_plugin::patterns! {
    /// `"name": "brianium/paratest", "version": "v6.11.1"`, or the constraint `"brianium/paratest": "^6.4"`
    VERSION = r#""name":\s*"brianium/paratest",\s*"version":\s*"v?(\d+)|"brianium/paratest":\s*"[\^~v]?(\d+)[^"|]*""#;
}

/// Whether the project's ParaTest takes `--filter`, when its version is known.
pub fn can_filter(project: &Project) -> Option<bool> {
    let major = |file: &&str| {
        // A lock file also holds the constraints of other packages.
        let group = if *file == FILES[0] { 1 } else { 2 };
        VERSION
            .captures_iter(project.texts.get(*file)?)
            .find_map(|found| found.get(group)?.as_str().parse::<u32>().ok())
    };
    FILES.iter().find_map(major).map(|major| major >= FILTERS_SINCE)
}

#[test]
fn only_a_version_that_filters_is_asked_to() {
    use flakehost_plugin::drive::{Command, Request, Want};

    let selects = |file: &str, text: &str, for_people| {
        let mut request = Request::new(Command::new(["paratest"]), vec![Want::Only(vec!["A::b".into()])]);
        request.project.texts.insert(file.into(), text.into());
        request.for_people = for_people;
        crate::drive::drive(&request).is_ok()
    };
    assert!(!selects("composer.json", r#"{"brianium/paratest": "^6.4"}"#, false));
    assert!(selects(
        "composer.lock",
        r#"{"brianium/paratest": "^6"} {"name": "brianium/paratest", "version": "v7.1"}"#,
        true
    ));
    assert_eq!([false, true].map(|for_people| selects("composer.json", "{}", for_people)), [true, false]);
}
