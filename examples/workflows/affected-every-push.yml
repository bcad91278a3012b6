# Pull requests run the affected tests. Each push to main runs all of them, records, and audits the selection.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        python: ["3.12", "3.13"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: pip install -r requirements.txt coverage
      - if: github.event_name == 'pull_request'
        uses: OWNER/flakehost/actions/run@v0.1.0
        with:
          command: pytest -q
          key-prefix: python-${{ matrix.python }}
      - if: github.event_name == 'push'
        uses: OWNER/flakehost/actions/record@v0.1.0
        with:
          command: pytest -q
          key-prefix: python-${{ matrix.python }}
          check: true
          fail-on-miss: true
          fail-on-test-failure: true
