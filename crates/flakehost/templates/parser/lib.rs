//! Teaches flakehost to read the output of {{name}}.
//!
//! Save real output in fixtures/, change the patterns to fit, and accept the snapshots with
//! `INSTA_UPDATE=always cargo test`.

#![forbid(unsafe_code)]

use flakehost_plugin::{Confidence, Ending, Hook, Info, Input, Outcome, Parsed, Plugin, Results};

/// Text that every log of this harness holds, and no other harness's does.
const MARKER: &str = "[{{name}}] ";

flakehost_plugin::patterns! {
    /// `[{{name}}] FAIL cart/total: 3 is not 4`
    RESULT = r"^\[{{name}}\] (?<word>PASS|FAIL|SKIP) (?<id>.+?)(: (?<message>.*))?$";
    /// `[{{name}}] finished in 0.2s`
    FINISHED = r"^\[{{name}}\] finished in ";
}

#[derive(Default)]
struct Harness;

flakehost_plugin::export!(Harness);

impl Plugin for Harness {
    fn info(&self) -> Info {
        Info::new("{{name}}", env!("CARGO_PKG_VERSION"))
            .hooks([Hook::Parse])
            .markers([MARKER])
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(input.is_log() && input.text.contains(MARKER))
    }

    fn parse(&self, input: &Input) -> Parsed {
        let mut results = Results::default();
        // A run is cut off until its last line proves otherwise.
        let mut ending = Ending::CutOff;
        for line in input.text.lines() {
            if let Some(result) = RESULT.captures(line) {
                let outcome = match &result["word"] {
                    "PASS" => Outcome::Passed,
                    "SKIP" => Outcome::Skipped,
                    _ => Outcome::Failed,
                };
                let message = result.name("message").map_or("", |found| found.as_str());
                results.record(&result["id"], outcome).explain(message);
                ending = Ending::CutOff;
            } else if FINISHED.is_match(line) {
                ending = Ending::Finished;
            }
        }
        results.finish(ending)
    }
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    use super::Harness;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| {
            // insta would leave the file's name out while there is only one.
            let file = path.file_name().unwrap().to_string_lossy();
            insta::with_settings!({ snapshot_suffix => file }, {
                insta::assert_snapshot!(kit::snapshot(&Harness, path));
            });
        });
    }

    #[test]
    fn conforms() {
        kit::assert_conforms(&Harness, "fixtures");
    }
}
