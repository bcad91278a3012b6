//! Reads the XML of `--log-junit`.

use flakehost_plugin::shared::junit::{self, Repeats};
use flakehost_plugin::{Attempt, Input, Outcome, Parsed, text};

use crate::ids;

pub fn detect(input: &Input) -> bool {
    junit::head(input).is_some_and(|head| {
        let case = head.case;
        // Codeception writes a `feature`, and selects its tests in another way.
        case.has("assertions") && case.value("file").contains(".php") && !case.has("feature")
    })
}

pub fn parse(input: &Input) -> Parsed {
    junit::parse(input, Repeats::Distinct, |case| {
        let class = case.element.get("class").map_or_else(|| case.classname.replace('.', "\\"), Into::into);
        // Pest follows the file with `::` and the title.
        let (file, joint) = case.file.split_once("::").map_or((&*case.file, "::"), |(file, _)| (file, ids::TITLE));
        let id = if class.is_empty() { ids::from_heading(&case.name) } else { [&class, joint, &case.name].concat() };
        let mut test = case.test(id);
        if let Some(failure) = case.failure() {
            let body = failure.text();
            let headed = !class.is_empty() && body.trim_start().starts_with(&format!("{class}::"));
            let message = ids::message(body.trim().lines().skip(usize::from(headed)));
            if failure.element.value("type").contains("Risky") {
                test.attempts = vec![Outcome::Skipped.into()];
            } else if !message.is_empty() {
                test.attempts = vec![Attempt::new(Outcome::Failed, &message)];
            }
        }
        let file = text::relative(file, input.dir.as_deref());
        if file.ends_with(".php") && !file.starts_with('/') && !file.contains(':') {
            test.in_file(&file);
        }
        test.named(&case.name);
        test.into()
    })
}
