//! The report of one fixed history in each form, against the files in snapshots/.

use crate::support::shop::{REFUND, shop};

#[test]
fn the_report_in_each_form() {
    let (plain, coloured) = (shop(), shop().env("CLICOLOR_FORCE", "1"));
    let forms = [
        ("text", &plain, &["analyze"][..], 1),
        ("colour", &coloured, &["analyze"], 1),
        ("markdown", &plain, &["analyze", "--markdown"], 1),
        ("json", &plain, &["analyze", "--json"], 1),
        ("one-test", &plain, &["analyze", "--test", REFUND], 3),
    ];
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(crate::support::repository().join("snapshots"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    for (name, project, args, code) in forms {
        let report = project.flakehost(args).expect(code).stdout.replace('\x1b', "␛");
        settings.bind(|| insta::assert_snapshot!(format!("report-{name}"), report));
    }
}
