#!/usr/bin/env bash
# The gate action: its inputs as arguments.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../lib.sh
. "$(dirname "$0")/../lib.sh"

option --retries "$INPUT_RETRIES"
options --label "$INPUT_LABELS"
option --write "${INPUT_JUNIT:+junit=$INPUT_JUNIT}"
option --ledger "$INPUT_LEDGER"
option --marker "$INPUT_TEST_MARKER"
option --burn-in "$INPUT_BURN_IN"
if enabled share "$INPUT_SHARE"; then args+=(--share); fi
if enabled fail-on-new-flakes "$INPUT_FAIL_ON_NEW_FLAKES"; then args+=(--fail-on-new-flakes); fi
if enabled fail-on-flaky "$INPUT_FAIL_ON_FLAKY"; then args+=(--fail-on-flaky); fi
# The branch, since the hash in a pull request's event can be older than the commit that it was merged into.
own_base=${GITHUB_BASE_REF:+origin/$GITHUB_BASE_REF}
base=$INPUT_BASE
if enabled compare "$INPUT_COMPARE"; then base=${base:-${own_base:-$QUEUE_BASE}}; fi
if [ -n "$base" ]; then
  option --base "$base"
  option --setup "$INPUT_SETUP"
  option --budget "$INPUT_BUDGET"
fi
if [ -n "$INPUT_COMMAND" ]; then args+=(-- "$INPUT_COMMAND"); fi

exec "$FLAKEHOST" gate ${args[@]+"${args[@]}"}
