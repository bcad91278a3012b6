//! Tests that race a deadline, a clock or each other.

use super::{Rule, rule};

pub const RULES: &[Rule] = &[
    // Timed out waiting for the dialog
    rule(
        "timing",
        0.8,
        r"waiting for locator | waiting for getby | waiting for selector | waiting for expect( | timed out waiting
          timeout waiting | timeout while waiting | timed out while waiting | timed out~.*\bwaiting for
          exceeded while waiting | timeout~.*\bwaiting for | timed out retrying | waiting for~.*\bfailed
          waiting failed | condition never satisfied | condition not met | condition was not met
          condition not satisfied | was not fulfilled within | ConditionTimeout | expected condition failed
          wait timed out | wait timeout | still not~.*\bafter | never became | did not become | failed to become
          not ready after | not ready within | eventually never | code passed to eventually
          no matching message after | no message received | unfulfilled expectations | asynchronous wait failed
          timeout~.*\bduring expectmsg | gave up waiting | failed to wait for | waited~.*\bseconds
          did not~.*\bwithin | didn't~.*\bwithin | did not~.*\bin time | didn't~.*\bin time
          not~.*\bwithin the timeout | failed to~.*\bwithin",
        "Wait for the condition itself instead of a fixed time, and give it a deadline that a busy machine can meet.",
    ),
    // Exceeded timeout of 5000 ms for a test.
    rule(
        "timing",
        0.7,
        r"test timed out | hook timed out | exceeded timeout | exceeded~.*\btimeout | timeout of~.*\bexceeded
          timeout~.*\bexceeded | timed out after | timed out in | failed: timeout | timeout >
          async callback was not invoked | async function did not complete | TimedOutException
          ThreadTimeoutException | didn't finish within | exceeded execution timeout | execution expired
          maximum execution time | execution aborted after | Elapsed(()) | deadline has elapsed
          DeadlineExceeded~.*\btook | took too long | took longer than | took more than | too slow
          time limit exceeded | TimeoutExpired | timeout on blocking read | UncompletedCoroutinesError
          HealthCheck.too_slow | unreliable test timings",
        "Find the step that is sometimes slow or never ends; fake its timers or await it properly before raising \
         the limit.",
    ),
    // stale element reference: element is not attached to the page document
    rule(
        "timing",
        0.7,
        r"stale element | StaleElement | ObsoleteNode | not attached to the dom | detached from the dom
          detached from document | node is detached | frame was detached | execution context was destroyed
          ElementClickIntercepted | click intercepted | not clickable at point | not interactable
          ElementNotInteractable | intercepts pointer events | element is not stable | currently animating
          page updated while | interrupted by another navigation | cannot find context with specified id
          not wrapped in act",
        "Wait until the page has settled, and look the element up again at the moment of use.",
    ),
    // Cannot log after tests are done.
    rule(
        "timing",
        0.7,
        r"after tests are done | environment has been torn down | environment was torn down
          goroutine after~.*\bhas completed | task was destroyed but it is pending | after the test ended
          timer is still pending | still in the queue | leaking async ops | leaks detected
          found unexpected goroutines | done() called multiple times",
        "Await or cancel the background work before the test ends.",
    ),
    // expected elapsed time to be under 100ms
    rule(
        "timing",
        0.6,
        r"elapsed~.*\bthan | elapsed~.*< | elapsed~.*> | elapsed~.*\bexpected | expected~.*\belapsed
          elapsed~.*\bwant | duration~.*\bthan | took~.*\bexpected | took~.*\bwant | expected~.*\btook | should take
          should have taken | too early | too soon | too fast | too quickly",
        "Do not assert on real elapsed time: inject a clock, or leave a margin that a busy machine can meet.",
    ),
    // Unable to find an element with the text: Saved
    rule(
        "timing",
        0.5,
        r"unable to find an element | unable to find an accessible element | unable to find role
          unable to find a label | unable to locate element | no such element: | ElementNotFound
          expected to find element | expected to find text | expected to find css | expected to find visible
          unable to find css | unable to find visible | element(s) not found | element is not visible
          NoMatchingViewException | no node found for selector",
        "Wait for the element to appear instead of looking for it once.",
    ),
    // context deadline exceeded
    rule(
        "timing",
        0.5,
        r"timed out | TimeoutError | TimeoutException | Timeout::Error | TimedOut | TimeoutCancellation
          deadline exceeded | DEADLINE_EXCEEDED | DeadlineExceeded | timeout after | timeout expired
          timeout reached | timeout occurred | timeout elapsed | error: timeout | value: timeout | (exit) time out
          exited in~.*\btime out | TaskCanceledException | _queue.Empty | queue.Empty | aborted due to timeout",
        "Find what the test was waiting for, and wait for that event instead of a fixed time.",
    ),
    // WARNING: DATA RACE
    rule(
        "concurrency",
        0.95,
        r"data race | race detected | ThreadSanitizer | concurrent map | ConcurrentModification
          changed size during iteration | keys changed during iteration | mutated during iteration
          mutated while being enumerated | collection was modified | non-concurrent collections
          new key into hash during iteration | concurrent modification | simultaneous accesses to",
        "Two threads touch the same data: guard it with a lock, or give each its own copy.",
    ),
    // Deadlock found when trying to get lock
    rule(
        "concurrency",
        0.85,
        r"deadlock | Deadlock | all goroutines are asleep | lock-order-inversion | lock wait timeout | lock timeout
          lock request time out | database is locked | table is locked | SQLITE_BUSY | SQLITE_LOCKED
          could not serialize access | serialization failure | SerializationFailure | could not obtain lock
          could not acquire~.*\block | failed to acquire~.*\block | unable to acquire~.*\block | CannotAcquireLock
          LockAcquisition | OverlappingFileLock | OptimisticLock | StaleObject | StaleDataError | DbUpdateConcurrency
          write conflict | WriteConflict | object has been modified | updated or deleted by another
          concurrent update | concurrently updated | version conflict | version_conflict_engine | another git process",
        "Take locks in one order and hold them briefly; give parallel tests their own database or rows.",
    ),
    // panic: send on closed channel
    rule(
        "concurrency",
        0.8,
        r"of closed channel | on closed channel | negative waitgroup counter | waitgroup is reused | waitgroup misuse
          unlock of unlocked | release unlocked lock | un-acquired lock | IllegalMonitorState | IllegalThreadState
          SynchronizationLockException | BrokenBarrier | second operation was started | second operation started
          another operation is in progress | concurrent operations are not permitted | commands out of sync
          can only be used in that same thread | different thread | another thread | wrong thread
          CalledFromWrongThread | cross-thread operation | generator already executing | already borrowed
          already mutably borrowed | BorrowMutError | RejectedExecution | cannot schedule new futures
          reentrant call | another coroutine is already | open DataReader",
        "Something is closed or reused while another thread or task still uses it: give it one owner, and join \
         before closing.",
    ),
    // called `Result::unwrap()` on an `Err` value: RecvError
    rule(
        "concurrency",
        0.5,
        r"race condition | RecvError | SendError | channel closed | closed channel | ObjectDisposedException
          heap-use-after-free | double free | InterruptedException | InvalidStateError: invalid state
          promise already satisfied | ThreadError | already started | PoisonError",
        "Look for work that outlives what it uses, or two steps whose order nothing enforces.",
    ),
    // pytz.exceptions.NonExistentTimeError: 2025-03-30 02:30:00
    rule(
        "clock",
        0.85,
        r"NonExistentTime | AmbiguousTime | PeriodNotFound | daylight saving | day is out of range for month
          day~.*\bmust be in range | hour must be in | second must be in | minute must be in | month must be in
          not a leap year | invalid date ' | un-representable datetime | offset-naive | clock skew
          clock moved backwards | clock went backwards | time went backwards | SystemTimeError | RequestTimeTooSkewed
          used before issued | not yet valid | not valid yet | ImmatureSignature | issued in the future
          supplied instant is later | illegal instant | time zone offset transition",
        "Freeze or inject the clock and fix the time zone; try the test near midnight, month ends and daylight- \
         saving changes.",
    ),
    // Max difference between 10:00:01 and 10:00:03 allowed is 1s
    rule(
        "clock",
        0.6,
        r"certificate has expired | CERT_HAS_EXPIRED | token is expired | token has expired | jwt expired
          signature has expired | TokenExpired | ExpiredJwt | ExpiredSignature | is in the future | is in the past
          be in the future | be in the past | timezone | time zone | DateTimeException
          max difference between~.*\butc | max difference between~.*\b1s | to be strictly after
          to be strictly before | timestamps differ | timestamp mismatch | mtime",
        "Freeze or inject the clock, so that the test and the code read the same instant in the same zone.",
    ),
];
