# Counts each run that passed on re-run in one issue. It needs no checkout, and no right to read the code.
name: Track flaky tests

on:
  workflow_run:
    workflows: [CI]
    types: [completed]

permissions:
  actions: read
  checks: read # annotations name lost runners and timeouts
  issues: write

jobs:
  track:
    if: github.event.workflow_run.conclusion == 'success' && github.event.workflow_run.run_attempt > 1
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/flakehost/actions/track@v0.1.0
