//! The signals that end a crashed process, by the names that launchers print.

use flakehost_plugin::launch::Exit;

/// Each signal's number, its name, and how its description starts in the C libraries.
const SIGNALS: [(i32, &str, &str); 12] = [
    (1, "SIGHUP", "Hangup"),
    (2, "SIGINT", "Interrupt"),
    (3, "SIGQUIT", "Quit"),
    (4, "SIGILL", "Illegal instruction"),
    (5, "SIGTRAP", "Trace/"),
    (6, "SIGABRT", "Abort"),
    (if cfg!(target_os = "linux") { 7 } else { 10 }, "SIGBUS", "Bus error"),
    (8, "SIGFPE", "Floating point exception"),
    (9, "SIGKILL", "Killed"),
    (11, "SIGSEGV", "Segmentation fault"),
    (13, "SIGPIPE", "Broken pipe"),
    (15, "SIGTERM", "Terminated"),
];

/// The signal whose name or description starts the text.
pub fn named(text: &str) -> Option<Exit> {
    let found = SIGNALS.iter().find(|(_, name, description)| text.starts_with(name) || text.starts_with(description));
    found.map(|&(number, ..)| Exit::Signal(number))
}
