# Before trusting selection: pull requests still run everything, and the selection is held against that.
# Another workflow records, as in affected-nightly.yml.
name: Tests

on:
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
      - uses: OWNER/flakehost/actions/run@v0.1.0
        continue-on-error: true
        with:
          command: pytest -q
      - run: pytest -q --junitxml "$RUNNER_TEMP/full.xml"
      - if: ${{ !cancelled() }}
        uses: OWNER/flakehost/actions/check@v0.1.0
        with:
          command: pytest -q
          full: ${{ runner.temp }}/full.xml
