//! What Ctrl-C and the signals to end do.
//!
//! Until a command has been started they end the program at once. From then on they set a flag, so that the command
//! is ended in order and the finished runs are still reported.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};
use std::time::{Duration, Instant};

/// A second signal this long after the first ends the program at once. Sooner ones are often the same request, sent to
/// both the process and its group.
const REPEAT: Duration = Duration::from_secs(5);

static DEFERRED: AtomicBool = AtomicBool::new(false);
static FIRST_SIGNAL: OnceLock<Instant> = OnceLock::new();
static CLEAN_UP: OnceLock<fn()> = OnceLock::new();

/// Whether Ctrl-C, or a signal to end, has come since the first command was started.
pub fn interrupted() -> bool {
    FIRST_SIGNAL.get().is_some()
}

/// Has `clean_up` called before a signal ends the program at once. Only the first one given is kept.
pub fn before_signal_exit(clean_up: fn()) {
    CLEAN_UP.get_or_init(|| clean_up);
    listen();
}

/// From now on a signal sets the flag of [`interrupted`].
pub fn defer() {
    DEFERRED.store(true, Ordering::Relaxed);
    listen();
}

fn listen() {
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(install);
}

/// Takes note of a signal, and says whether the program is to end at once.
fn is_fatal() -> bool {
    let is_fatal = !DEFERRED.load(Ordering::Relaxed) || FIRST_SIGNAL.get_or_init(Instant::now).elapsed() > REPEAT;
    if let Some(clean_up) = CLEAN_UP.get().filter(|_| is_fatal) {
        clean_up();
    }
    is_fatal
}

#[cfg(unix)]
fn install() {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    let wanted = [SIGINT, SIGTERM].into_iter().chain((!ignores_hangup()).then_some(SIGHUP));
    // Without handlers a signal ends the program, and the watchdog then ends the command.
    let Ok(mut signals) = signal_hook::iterator::Signals::new(wanted) else { return };
    std::thread::spawn(move || {
        for signal in signals.forever().filter(|_| is_fatal()) {
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
}

/// Whether SIGHUP is ignored, as it is under `nohup`. Safe Rust cannot ask, but a child inherits the answer.
#[cfg(unix)]
fn ignores_hangup() -> bool {
    super::group::shell("kill -s HUP $$").status().is_ok_and(|status| status.success())
}

#[cfg(windows)]
fn install() {
    // A program that embeds this crate may have its own handler, and then keeps it.
    _ = ctrlc::set_handler(|| {
        if is_fatal() {
            std::process::exit(130);
        }
    });
}
