#!/usr/bin/env bash
# The track action: its inputs as arguments.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../lib.sh
. "$(dirname "$0")/../lib.sh"

use_cache false
option --label "$INPUT_LABEL"
if enabled from-ledger "$INPUT_FROM_LEDGER"; then
  option --min-flakes "$INPUT_MIN_FLAKES"
  option --max-new "$INPUT_MAX_NEW"
  "$FLAKEHOST" ledger pull
  exec "$FLAKEHOST" track ${args[@]+"${args[@]}"}
fi
option --issue "$INPUT_ISSUE"
option --marker "$INPUT_TEST_MARKER"

exec "$FLAKEHOST" track ${args[@]+"${args[@]}"} -- "$INPUT_RUN_ID"
