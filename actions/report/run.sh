#!/usr/bin/env bash
# The report action: its inputs as arguments.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../lib.sh
. "$(dirname "$0")/../lib.sh"

option --artifact-prefix "$INPUT_ARTIFACT_PREFIX"
options --workflow "$INPUT_WORKFLOW"
option --hours "$INPUT_HOURS"
option --report-label "$INPUT_REPORT_LABEL"
option --miss-label "$INPUT_MISS_LABEL"

# A report that passed in spite of an error would make the next one skip its runs.
exec "$FLAKEHOST" affected report --no-cache --exit error=2 --repo "$GITHUB_REPOSITORY" ${args[@]+"${args[@]}"}
