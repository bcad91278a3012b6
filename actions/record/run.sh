#!/usr/bin/env bash
# The record action: its inputs as arguments.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source-path=SCRIPTDIR source=../selection.sh
. "$(dirname "$0")/../selection.sh"

if enabled check "$INPUT_CHECK"; then args+=(--check); fi
if enabled fail-on-miss "$INPUT_FAIL_ON_MISS"; then args+=(--fail-on-miss); fi
if enabled fail-on-test-failure "$INPUT_FAIL_ON_TEST_FAILURE"; then args+=(--fail-on-test-failure); fi
selection_options

# What was restored must not be saved again as this commit's, when the suite could not be recorded.
mkdir -p "$FLAKEHOST_RECORDINGS"
recordings() { find "$FLAKEHOST_RECORDINGS" -type f -size +0 -exec cksum {} + | sort; }
before=$(recordings) code=0
"$FLAKEHOST" affected record "${args[@]}" || code=$?
if [ "$(recordings)" != "$before" ]; then echo recorded=true >>"$GITHUB_OUTPUT"; fi
exit "$code"
