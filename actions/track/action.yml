name: flakehost track
description: Report a run that passed on re-run in the repository's issue of flaky tests.

inputs:
  run-id:
    description: The run, by id or address. By default, the run that triggered this workflow, or else this run.
    default: ${{ github.event.workflow_run.id || github.run_id }}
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
        INPUT_LABEL: ${{ inputs.label }}
        INPUT_ISSUE: ${{ inputs.issue }}
        INPUT_TEST_MARKER: ${{ inputs.test-marker }}
        GH_TOKEN: ${{ inputs.github-token }}
      run: bash "$GITHUB_ACTION_PATH/run.sh"
