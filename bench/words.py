"""Names, messages and log lines of an imaginary shop, for the generated inputs."""

from collections.abc import Callable
from random import Random

# ruff: noqa: SIM905 - the formatter would give each word of a list its own line.
AREAS = (
    "accounts billing cart catalog checkout coupons exports inventory invoices "
    "mailer orders payments pricing refunds returns reviews search sessions "
    "shipping webhooks"
).split()
VERBS = (
    "accepts archives caches cancels creates expires filters imports lists "
    "merges rejects renders retries rounds sends sorts updates validates"
).split()
NOUNS = (
    "address basket batch card currency customer discount draft event item "
    "label order page parcel price receipt stock total"
).split()
CASES = (
    "when_empty after_login with_tax in_bulk twice on_timeout for_guests "
    "without_stock by_date over_limit"
).split()
LEVELS = ["INFO"] * 6 + ["DEBUG"] * 3 + ["WARNING"]


def phrase(number: int) -> str:
    """Words such as `rounds_price_with_tax`, unlike those of the next 3,000 numbers."""
    number = number * 1009 % (len(VERBS) * len(NOUNS) * len(CASES))
    number, verb = divmod(number, len(VERBS))
    case, noun = divmod(number, len(NOUNS))
    return f"{VERBS[verb]}_{NOUNS[noun]}_{CASES[case]}"


def module(number: int) -> tuple[str, str]:
    """The folder and the name of one source file."""
    number, area = divmod(number, len(AREAS))
    round_, noun = divmod(number, len(NOUNS))
    return AREAS[area], f"{NOUNS[noun]}_{round_}" if round_ else NOUNS[noun]


def pytest_id(number: int) -> str:
    """A node id. A file has 40 tests, half of them in a class; a fifth have parameters."""
    area, name = module(number // 40)
    group = f"Test{area.title()}::" if number % 40 >= 20 else ""
    parameters = f"[{NOUNS[number % 7]}-{number % 100}]" if number % 5 == 0 else ""
    return f"tests/{area}/test_{name}.py::{group}test_{phrase(number)}{parameters}"


def failure(kind: int, rng: Random) -> str:
    """A Python failure. Most kinds hold a port, time or address that always differs."""
    noun = NOUNS[kind % len(NOUNS)]
    kinds: list[Callable[[], str]] = [
        lambda: f"TimeoutError: no {noun} after {rng.uniform(5, 6):.3f} seconds",
        lambda: (
            "requests.exceptions.ConnectionError: HTTPConnectionPool(host='localhost', "
            f"port={rng.randrange(32768, 60999)}): Max retries exceeded with url: /{noun}s"
        ),
        lambda: (
            f"assert {rng.randrange(90)} == 100\n +  where {rng.randrange(90)} = "
            f"len(<{noun.title()} object at 0x7f{rng.getrandbits(40):010x}>)"
        ),
        lambda: (
            "FileNotFoundError: [Errno 2] No such file or directory: "
            f"'/tmp/pytest-of-runner/pytest-{rng.randrange(9)}/{noun}0/out.csv'"
        ),
        lambda: (
            "psycopg.errors.DeadlockDetected: deadlock detected\nDETAIL:  Process "
            f"{rng.randrange(9999)} waits for ShareLock on transaction {rng.randrange(99999)}"
        ),
        lambda: (
            "AssertionError: assert ['new', 'paid'] == ['paid', 'new']\n"
            "  At index 0 diff: 'new' != 'paid'\n  Use -v to get more diff"
        ),
        lambda: f"KeyError: '{noun}_id'",
    ]
    return kinds[kind % len(kinds)]()


def chatter(rng: Random) -> str:
    """What the application logs while it is tested."""
    noun, area, number = rng.choice(NOUNS), rng.choice(AREAS), rng.randrange(99999)
    match rng.randrange(8):
        case 0 | 1:
            status = rng.choice(["200 OK"] * 6 + ["201 Created", "404 Not Found"])
            return f'HTTP Request: GET http://127.0.0.1:8080/api/v2/{area}/{number} "HTTP/1.1 {status}"'
        case 2 | 3:
            return (
                f"SELECT {noun}.id, {noun}.created_at, {noun}.state FROM {area}.{noun} "
                f"WHERE {noun}.id = {number}::bigint LIMIT 21 [cached since {rng.random():.4f}s ago]"
            )
        case 4:
            return f"task {area}.{rng.choice(VERBS)}[{rng.getrandbits(64):016x}] succeeded in {rng.random():.5f}s"
        case 5:
            return f'{{"event": "{noun}.updated", "id": {number}, "source": "{area}", "attempt": 1}}'
        case 6:
            return f"cache miss for {area}:{noun}:{number}"
        case _:
            return f"lookup of {noun} {number} failed, retrying in {rng.randrange(900)} ms (1 of 3)"
