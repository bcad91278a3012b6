#!/usr/bin/env bash
# The track action: its inputs as arguments.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../lib.sh
. "$(dirname "$0")/../lib.sh"

use_cache false
option --label "$INPUT_LABEL"
option --issue "$INPUT_ISSUE"
option --marker "$INPUT_TEST_MARKER"

exec "$FLAKEHOST" track ${args[@]+"${args[@]}"} -- "$INPUT_RUN_ID"
