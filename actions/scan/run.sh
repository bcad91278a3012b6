#!/usr/bin/env bash
# The scan action: its inputs as arguments.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../lib.sh
. "$(dirname "$0")/../lib.sh"

use_cache "$INPUT_CACHE"
option --days "$INPUT_DAYS"
option --workflow "$INPUT_WORKFLOW"
option --branch "$INPUT_BRANCH"
option --artifacts "$INPUT_ARTIFACTS"
option --ledger "$INPUT_LEDGER"
option --marker "$INPUT_TEST_MARKER"
if enabled fail-on-flaky "$INPUT_FAIL_ON_FLAKY"; then args+=(--fail-on-flaky); else args+=(--exit flaky=0); fi

exec "$FLAKEHOST" scan "${args[@]}" -- "$GITHUB_REPOSITORY"
