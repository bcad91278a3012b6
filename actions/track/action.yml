name: flakehost track
description: Report a run that passed on re-run, or keep an issue for each flaky test of the shared ledger.

inputs:
  run-id:
    description: The run, by id or address. By default, the run that triggered this workflow, or else this run.
    default: ${{ github.event.workflow_run.id || github.run_id }}
  from-ledger:
    description: Pull the shared ledger and keep an issue for each of its flaky tests, instead of reporting a run. It needs a checkout.
    default: "false"
  min-flakes:
    description: With `from-ledger`, how often a test must have flaked lately to get an issue (2).
    default: ""
  max-new:
    description: With `from-ledger`, the most issues to open (5).
    default: ""
  label:
    description: The label of the issue of flaky tests.
    default: "flaky-tests"
  issue:
    description: The issue's number, to use one that exists.
    default: ""
  test-marker:
    description: "The text that a script prints before each step's name, such as `Browser step:`."
    default: ""
  github-token:
    description: The token for GitHub's API.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: setup
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../setup.sh"
    - id: track
      shell: bash
      env:
        FLAKEHOST: ${{ steps.setup.outputs.bin }}
        INPUT_RUN_ID: ${{ inputs.run-id }}
        INPUT_FROM_LEDGER: ${{ inputs.from-ledger }}
        INPUT_MIN_FLAKES: ${{ inputs.min-flakes }}
        INPUT_MAX_NEW: ${{ inputs.max-new }}
        INPUT_LABEL: ${{ inputs.label }}
        INPUT_ISSUE: ${{ inputs.issue }}
        INPUT_TEST_MARKER: ${{ inputs.test-marker }}
        GH_TOKEN: ${{ inputs.github-token }}
        GH_ENTERPRISE_TOKEN: ${{ inputs.github-token }}
      run: bash "$GITHUB_ACTION_PATH/run.sh"
