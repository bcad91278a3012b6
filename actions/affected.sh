#!/usr/bin/env bash
# The second step of the record, run and check actions: names the cache, the folders and the artifact, as outputs.
set -euo pipefail

# With two dashes in a prefix, or one at its end, `PREFIX--` could be the start of another prefix's keys.
prefix=$INPUT_KEY_PREFIX
if [[ ! $prefix =~ ^[A-Za-z0-9_][A-Za-z0-9_.+]*(-[A-Za-z0-9_.+]+)*$ ]]; then
  echo "::error::The input key-prefix must be words of letters, digits, '_', '.' and '+', joined by single dashes."
  exit 2
fi

# Other events can have the default branch's name while they test a pull request's code.
trusted=false
case $GITHUB_EVENT_NAME in
  schedule) trusted=true ;;
  push | workflow_dispatch | repository_dispatch)
    if [ "$GITHUB_REF" = "refs/heads/$DEFAULT_BRANCH" ]; then trusted=true; fi
    ;;
esac

results=${INPUT_RESULTS:-$RUNNER_TEMP/flakehost-results/$prefix}
case $results in
  /* | [A-Za-z]:*) ;;
  *) results=$GITHUB_WORKSPACE/$results ;;
esac

cat >>"$GITHUB_OUTPUT" <<END
key=$prefix--$GITHUB_SHA-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT
of-commit=$prefix--$GITHUB_SHA-
of-any=$prefix--
on-default-branch=$trusted
recordings=$RUNNER_TEMP/flakehost-recordings/$prefix
results=$results
artifact=affected-$prefix
END
