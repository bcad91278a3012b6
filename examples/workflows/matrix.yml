# Spreads 80 reruns over eight machines. Each writes its own ledger, and a last job joins and scores them.
name: Hunt flaky tests

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  FLAKEHOST_URL: https://github.com/OWNER/flakehost/releases/download/v0.1.0/flakehost-x86_64-unknown-linux-gnu.tar.gz

jobs:
  rerun:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        job: [1, 2, 3, 4, 5, 6, 7, 8]
    steps:
      - uses: actions/checkout@v5
      # Install your project here.
      - name: Install flakehost
        shell: bash
        run: |
          curl -fsSL "$FLAKEHOST_URL" | tar -xz -C "$RUNNER_TEMP"
          echo "$RUNNER_TEMP/flakehost" >>"$GITHUB_PATH"
      # One job sees too few runs to judge: a test that failed in all of them may have passed in another job.
      - name: Rerun the tests
        run: flakehost run -n 10 --keep-going --exit flaky=0 --exit broken=0 --exit crashed=0
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4 # v3 on GitHub Enterprise Server
        with:
          name: ledger-${{ matrix.job }}-${{ github.run_attempt }}
          path: .flake/runs.jsonl
          include-hidden-files: true
          if-no-files-found: error

  score:
    needs: rerun
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - name: Install flakehost
        shell: bash
        run: |
          curl -fsSL "$FLAKEHOST_URL" | tar -xz -C "$RUNNER_TEMP"
          echo "$RUNNER_TEMP/flakehost" >>"$GITHUB_PATH"
      - uses: actions/download-artifact@v5 # v3 on GitHub Enterprise Server, without `pattern`
        with:
          pattern: ledger-*
          path: ${{ runner.temp }}/ledgers
      - name: Join and score the ledgers
        run: |
          flakehost ledger merge "$RUNNER_TEMP/ledgers"
          flakehost analyze --write html=flaky.html --write "md=$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4 # v3 on GitHub Enterprise Server
        with:
          name: flaky-tests-${{ github.run_attempt }}
          path: |
            flaky.html
            .flake/runs.jsonl
          include-hidden-files: true
