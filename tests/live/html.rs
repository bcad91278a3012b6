//! The HTML report in headless Chromium, opened from local files. The checks are in html/report.spec.js.

use crate::support::{Project, shop};

#[test]
fn the_report_works_in_a_browser() {
    let browser = Project::copy_of("tests/live/html");
    browser.link_node_modules().write("hostile.json", serde_json::to_string(&shop::HOSTILE).unwrap());
    for (name, project) in [("shop", shop::shop()), ("crowd", shop::crowd()), ("hostile", shop::hostile())] {
        browser.write(&format!("{name}.html"), project.flakehost(&["analyze", "--format", "html"]).stdout);
    }
    browser.write("weeks.html", shop::weeks().flakehost(&["analyze", "--since", "14d", "--format", "html"]).stdout);
    let clean = browser.flakehost(&["run", "-n", "2", "--format", "html", "--", "true"]).expect(0);
    browser.write("clean.html", clean.stdout);
    browser.sh("CHROMIUM=$(command -v chromium) playwright test </dev/null").expect(0).says("11 passed");
}
