//! Teaches flakehost the causes of failure that {{name}} knows.
//!
//! Save each failure's message in fixtures/, change the pattern to fit, and accept the snapshots
//! with `INSTA_UPDATE=always cargo test`.

#![forbid(unsafe_code)]

use flakehost_plugin::{Cause, Failure, Hook, Info, Plugin};

flakehost_plugin::patterns! {
    /// `SandboxError: the payment sandbox is busy`
    BUSY_SANDBOX = r"sandbox is (busy|restarting)";
}

#[derive(Default)]
struct Classifier;

flakehost_plugin::export!(Classifier);

impl Plugin for Classifier {
    fn info(&self) -> Info {
        // The first classifier to name a cause decides, and the priority puts this one first.
        Info::new("{{name}}", env!("CARGO_PKG_VERSION"))
            .hooks([Hook::Classify])
            .priority(10)
    }

    fn classify(&self, failure: &Failure) -> Option<Cause> {
        let mut lines = failure.text.lines();
        let evidence = lines.find(|line| BUSY_SANDBOX.is_match(line))?;
        Some(Cause::new("external-service", evidence, 0.9).hint("Replace the sandbox with a fake."))
    }
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::{Failure, Plugin, kit};

    use super::Classifier;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| {
            let message = std::fs::read_to_string(path).unwrap();
            // insta would leave the file's name out while there is only one.
            let file = path.file_name().unwrap().to_string_lossy();
            insta::with_settings!({ snapshot_suffix => file }, {
                insta::assert_debug_snapshot!(Classifier.classify(&Failure::test(&message)));
            });
        });
    }

    #[test]
    fn conforms() {
        kit::assert_conforms(&Classifier, "fixtures");
    }
}
