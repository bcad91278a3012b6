# Shards that share one ledger, and a daily job that keeps an issue for each flaky test. See docs/team.md.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 6 * * *"

jobs:
  test:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    permissions:
      contents: write # for refs/flakehost/ledger; a fork's pull request gets only read
    strategy:
      fail-fast: false
      matrix:
        tests: [tests/unit, tests/api]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 50 # so that git sees which test files have moved
      - uses: OWNER/flakehost/actions/gate@v0.1.0
        with:
          command: pytest -q ${{ matrix.tests }}

  track:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    concurrency: flakehost-track
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 50
      - uses: OWNER/flakehost/actions/track@v0.1.0
        with:
          from-ledger: "true"
