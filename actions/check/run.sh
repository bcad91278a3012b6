#!/usr/bin/env bash
# The check action: its inputs as arguments.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source-path=SCRIPTDIR source=../selection.sh
. "$(dirname "$0")/../selection.sh"

options --full "$INPUT_FULL"
options --other "$INPUT_OTHER"
option --base "$INPUT_BASE"
if enabled fail-on-miss "$INPUT_FAIL_ON_MISS"; then args+=(--fail-on-miss); fi
if ! enabled rerun "$INPUT_RERUN"; then args+=(--no-rerun); fi
selection_options

exec "$FLAKEHOST" affected check "${args[@]}"
