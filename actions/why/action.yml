name: flakehost why
description: Say whether each failure of a run is flaky, infrastructure, already failing or real.

inputs:
  run-id:
    description: The run, by id or address. By default, the run that triggered this workflow, or else this run.
    default: ${{ github.event.workflow_run.id || github.run_id }}
  days:
    description: How many days of history to read (30).
    default: ""
  workflow:
    description: Read only this workflow's history, by file name or name.
    default: ""
  ledger:
    description: A ledger file in the checkout, which holds evidence that GitHub has deleted.
    default: ""
  comment:
    description: "Keep one comment on the run's pull request. Needs `pull-requests: write`."
    default: "false"
  rerun:
    description: "Re-run the failed jobs once when that is the recommendation. Needs `actions: write`."
    default: "false"
  fail-on-real:
    description: Fail this step when the recommendation is `investigate`.
    default: "false"
  cache:
    description: Start from what the scan action last kept in the Actions cache.
    default: "true"
  test-marker:
    description: "The text that a script prints before each step's name, such as `Browser step:`."
    default: ""
  github-token:
    description: The token for GitHub's API.
    default: ${{ github.token }}

outputs:
  recommendation:
    description: "`rerun`, `investigate`, `unclear` or `nothing-failed`."
    value: ${{ steps.why.outputs.recommendation }}

runs:
  using: composite
  steps:
    - id: setup
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../setup.sh"
    - if: inputs.cache == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/flakehost-cache
        key: flakehost-github--${{ github.run_id }}-${{ github.run_attempt }}-${{ github.job }}
        restore-keys: flakehost-github--
    - id: why
      shell: bash
      env:
        FLAKEHOST: ${{ steps.setup.outputs.bin }}
        INPUT_RUN_ID: ${{ inputs.run-id }}
        INPUT_DAYS: ${{ inputs.days }}
        INPUT_WORKFLOW: ${{ inputs.workflow }}
        INPUT_LEDGER: ${{ inputs.ledger }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_RERUN: ${{ inputs.rerun }}
        INPUT_FAIL_ON_REAL: ${{ inputs.fail-on-real }}
        INPUT_CACHE: ${{ inputs.cache }}
        INPUT_TEST_MARKER: ${{ inputs.test-marker }}
        GH_TOKEN: ${{ inputs.github-token }}
        GH_ENTERPRISE_TOKEN: ${{ inputs.github-token }}
      run: bash "$GITHUB_ACTION_PATH/run.sh"
