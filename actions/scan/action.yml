name: flakehost scan
description: Find the flaky tests and jobs in the repository's Actions history, and what they cost.

inputs:
  days:
    description: How many days of history to read (30).
    default: ""
  workflow:
    description: Read only this workflow's history, by file name or name.
    default: ""
  branch:
    description: Read only this branch's runs.
    default: ""
  artifacts:
    description: Also read the JUnit files in artifacts whose names match this glob.
    default: ""
  ledger:
    description: A ledger file in the checkout, which holds evidence that GitHub has deleted.
    default: ""
  fail-on-flaky:
    description: Fail this step when a test is flaky.
    default: "false"
  cache:
    description: Keep what was read in the Actions cache, so that the next job asks for less.
    default: "true"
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
    - if: inputs.cache == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/flakehost-cache
        key: flakehost-github--${{ github.run_id }}-${{ github.run_attempt }}-${{ github.job }}
        restore-keys: flakehost-github--
    - id: scan
      shell: bash
      env:
        FLAKEHOST: ${{ steps.setup.outputs.bin }}
        INPUT_DAYS: ${{ inputs.days }}
        INPUT_WORKFLOW: ${{ inputs.workflow }}
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_ARTIFACTS: ${{ inputs.artifacts }}
        INPUT_LEDGER: ${{ inputs.ledger }}
        INPUT_FAIL_ON_FLAKY: ${{ inputs.fail-on-flaky }}
        INPUT_CACHE: ${{ inputs.cache }}
        INPUT_TEST_MARKER: ${{ inputs.test-marker }}
        GH_TOKEN: ${{ inputs.github-token }}
        GH_ENTERPRISE_TOKEN: ${{ inputs.github-token }}
      run: bash "$GITHUB_ACTION_PATH/run.sh"
    # Even after a failure, so that a scan that met the rate limit resumes.
    - if: always() && inputs.cache == 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/flakehost-cache
        key: flakehost-github--${{ github.run_id }}-${{ github.run_attempt }}-${{ github.job }}
