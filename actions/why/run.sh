#!/usr/bin/env bash
# The why action: its inputs as arguments.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../lib.sh
. "$(dirname "$0")/../lib.sh"

use_cache "$INPUT_CACHE"
option --days "$INPUT_DAYS"
option --workflow "$INPUT_WORKFLOW"
option --ledger "$INPUT_LEDGER"
option --marker "$INPUT_TEST_MARKER"
if enabled comment "$INPUT_COMMENT"; then args+=(--comment); fi
if enabled rerun "$INPUT_RERUN"; then args+=(--rerun); fi
real=0
if enabled fail-on-real "$INPUT_FAIL_ON_REAL"; then real=1; fi
args+=(--exit "broken=$real" --exit unclear=0 --exit error=2)

exec "$FLAKEHOST" why "${args[@]}" -- "$INPUT_RUN_ID"
