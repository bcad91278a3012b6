//! Reads the XML of the junit_formatter package.

use flakehost_plugin::shared::junit::{self, Repeats};
use flakehost_plugin::{Input, Parsed};

use crate::console;

pub fn detect(input: &Input) -> bool {
    junit::head(input).is_some_and(|head| head.case.value("classname").starts_with("Elixir."))
}

pub fn parse(input: &Input) -> Parsed {
    junit::parse(input, Repeats::Distinct, |case| {
        let mut test = case.test(console::id(&case.name, case.classname.trim_start_matches("Elixir.")));
        let printed = case.failure().map(|failure| console::failure(failure.text().trim().lines().skip(1)));
        if let Some(attempt) = printed.filter(|attempt| attempt.message.is_some()) {
            test.attempts = vec![attempt];
        }
        if let Some(file) = case.file.split(':').next().filter(|file| file.ends_with(".exs")) {
            test.in_file(file);
        }
        test.named(&case.name);
        test.into()
    })
}
