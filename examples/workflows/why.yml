# After each run of CI, says on the pull request whether its failures are the author's, and re-runs them once if not.
# `workflow_run` has a token that can write, even for a fork, so this workflow never checks out the code that failed.
name: Why did CI fail?

on:
  workflow_run:
    workflows: [CI]
    types: [completed]

permissions:
  actions: write # `read` is enough without `rerun`
  checks: read # annotations name lost runners and timeouts
  contents: read # quarantine and never_flaky, from the default branch's .flake.toml
  pull-requests: write # for `comment`

concurrency: why-${{ github.event.workflow_run.id }}

jobs:
  why:
    # A job that timed out counts as cancelled. A re-run that passed brings the comment up to date.
    if: github.event.workflow_run.conclusion != 'success' || github.event.workflow_run.run_attempt > 1
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/flakehost/actions/why@v0.1.0
        with:
          comment: true
          rerun: true
