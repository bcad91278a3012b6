# Retries only the tests that failed. The job passes if each of them was flaky or is quarantined.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: write # to push to the shared ledger; with `read`, the job only pulls

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/flakehost/actions/gate@v0.1.0
        with:
          command: pytest -q
          junit: reports/junit.xml
      # For `flakehost scan --artifacts 'junit-*'`. An artifact does not know its job or attempt, so its name says.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4 # v3 on GitHub Enterprise Server
        with:
          name: junit-${{ github.job }}-${{ github.run_attempt }}
          path: reports/junit.xml
