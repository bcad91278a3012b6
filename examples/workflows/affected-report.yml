# Sums up test selection each morning. It must be a workflow of its own: its last success marks where a report starts.
name: Test selection report

on:
  schedule:
    - cron: "7 6 * * *"
  workflow_dispatch:

permissions:
  actions: read
  issues: write

concurrency: test-selection-report

jobs:
  report:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/flakehost/actions/report@v0.1.0
        with:
          workflow: Tests
