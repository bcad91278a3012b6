//! Tests that depend on what ran before them, on chance, or on the last digit.

use super::{Rule, rule};

pub const RULES: &[Rule] = &[
    // panic: duplicate metrics collector registration attempted
    rule(
        "order-dependency",
        0.78,
        r"already registered | already been registered | AlreadyRegistered | duplicate~.*\bregistration
          duplicated timeseries | multiple registrations | registered twice | called twice for driver
          flag redefined | reuse of exported var name | already initialized | already been initialized
          already initialised | AlreadyInitialized | already been set | already configured | already defined
          already been defined | already been declared | cannot redeclare | name is already in use
          already been used with this registry | already wrapped | already stubbed | already spied | already mocked
          already patched | already installed | cannot redefine property | SetLoggerError | SetGlobalDefaultError
          InstanceAlreadyExists | factory already | can only be called once | may only be set once
          fake timers twice | leaked into another example | originally created in one example | unfinished stubbing
          UnfinishedStubbing | UnfinishedVerification | misplaced or misused argument matcher | only one sparkcontext
          previous test | another test | earlier test | test pollution | leaked state | global state",
        "An earlier test left this behind: undo it in teardown, or use a fresh registry. `flakehost diagnose` can \
         name that test.",
    ),
    // UNIQUE constraint failed: users.email
    rule(
        "order-dependency",
        0.6,
        r"already exists | AlreadyExists | unique constraint | UniqueViolation | RecordNotUnique | duplicate key
          duplicate entry | DuplicateKey | unique index or primary key | has already been taken
          same key has already been added | no such table | relation~.*\bdoes not exist | table~.*\bdoesn't exist
          matching query does not exist | MultipleObjectsReturned | current transaction is aborted
          PendingRollbackError | event loop is closed | no current event loop | different event loop
          attached to a different loop | operation on closed file | outside of application context
          AppRegistryNotReady | settings are not configured | not been initialized | was not initialized
          closed entitymanager | entitymanager is closed | has been closed already | headers already sent
          not in sys.modules",
        "Reset the shared state for each test (roll back, truncate, rebuild). `flakehost diagnose` can name the \
         test that changed it.",
    ),
    // Falsifying example: check(x=0)
    rule(
        "randomness",
        0.85,
        r"falsifying example | falsified | falsifiable | property failed after | counterexample
          minimal failing input | [quickcheck] test failed | [rapid] failed | failed on input | shrunk
          FailedHealthCheck | hypothesis.errors | reproduce_failure | failed with generated values
          failing input written to",
        "Replay the printed seed or example: it may be a real bug that only some inputs reach. Keep that input as \
         a fixed case.",
    ),
    // the generator returned the same value twice
    rule(
        "randomness",
        0.65,
        r"same value twice | random value | random number | random string | random seed | random sample | random data
          random input | randomly generated | not random | randomness | with seed | for seed | using seed
          UniquenessException | RetryLimitExceeded | empty range for randrange | invalid argument to intn
          bound must be positive | cannot sample empty range | sample larger than population | p-value | pvalue
          p_value | chi-square | chi square | kolmogorov | standard deviations | not uniform | collision
          distribution~.*\bexpected | expected~.*\bdistribution",
        "Seed the generator and print the seed; make values that must differ unique by construction.",
    ),
    // Actual and expected have the same elements but not in the same order
    rule(
        "unordered-collection",
        0.85,
        r"not in the same order | different order | wrong order | order differs | order mismatch | unexpected order
          incorrect order | same elements~.*\border | to have the same ordered members",
        "Sort both sides or compare them as sets, or add an ORDER BY.",
    ),
    // Not equal to tolerance rtol=1e-07, atol=0
    rule(
        "float-precision",
        0.72,
        r"not equal to tolerance | not almost equal | are not close | is not close to | max absolute difference
          max relative difference | greatest absolute difference | greatest relative difference | mismatched elements
          allclose | isclose | rtol | atol= | within~.*\bplaces | decimal places | toBeCloseTo | expected precision
          be close to | by less than~.*\bdifference was | ± | +/- | relative error | absolute error
          exceeds tolerance | within tolerance | outside~.*\btolerance | difference between~.*\bexceeds
          max difference between~.*\ballowed | assert_relative_eq | assert_abs_diff_eq | assert_approx_eq | ulps
          epsilon | gradcheck | jacobian mismatch",
        "Compare with a tolerance that fits the number type and the size of the values; seed any random input.",
    ),
];
