#!/usr/bin/env bash
# The run action: its inputs as arguments.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source-path=SCRIPTDIR source=../selection.sh
. "$(dirname "$0")/../selection.sh"

option --base "$INPUT_BASE"
option --runs "$INPUT_RUNS"
if enabled shake "$INPUT_SHAKE"; then args+=(--shake); fi
selection_options

exec "$FLAKEHOST" affected run "${args[@]}"
