# Each night, writes the flaky tests and their cost to the job summary, and fills the cache that `why` starts from.
name: Scan for flaky tests

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  actions: read
  checks: read # annotations name lost runners and timeouts
  contents: read # quarantine and never_flaky, from the default branch's .flake.toml

jobs:
  scan:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/flakehost/actions/scan@v0.1.0
        with:
          days: 30
