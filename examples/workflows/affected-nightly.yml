# Pull requests run the affected tests. The full suite runs once a night, records, and audits the day's changes.
name: Tests

on:
  schedule:
    - cron: "43 1 * * *"
  workflow_dispatch:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt coverage
      - if: github.event_name == 'pull_request'
        uses: OWNER/flakehost/actions/run@v0.1.0
        with:
          command: pytest -q
      - if: github.event_name != 'pull_request'
        uses: OWNER/flakehost/actions/record@v0.1.0
        with:
          command: pytest -q
          check: true
          fail-on-test-failure: true
