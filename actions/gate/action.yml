name: flakehost gate
description: Run the tests, retry only the failures, and pass only if each was flaky or quarantined.

inputs:
  command:
    description: The test command. By default, the one in `.flake.toml`.
    default: ""
  retries:
    description: How often a failed test is tried again.
    default: ""
  labels:
    description: What sets this environment apart, one `key=value` a line.
    default: ""
  junit:
    description: Where to write a JUnit report.
    default: ""
  ledger:
    description: The ledger to read and add to (`.flake/runs.jsonl`).
    default: ""
  share:
    description: Pull the team's ledger from the repository, and push the new runs. Pushing needs the right to write contents.
    default: "true"
  fail-on-new-flakes:
    description: Fail on a flake that the team's ledger does not know.
    default: "false"
  burn-in:
    description: How many more times each new test must pass.
    default: ""
  fail-on-flaky:
    description: Fail this step when a test is flaky.
    default: "false"
  compare:
    description: Run a new flake on the pull request's base too, and fail if the change brought it.
    default: "false"
  base:
    description: The revision to compare with, in place of the pull request's base. Giving one turns `compare` on.
    default: ""
  setup:
    description: The command that installs and builds the base. By default, the one in `.flake.toml`.
    default: ""
  budget:
    description: How long the comparison may take (5m).
    default: ""
  test-marker:
    description: "The text that a script prints before each step's name, such as `Browser step:`."
    default: ""
  working-directory:
    description: The folder to run in.
    default: "."

runs:
  using: composite
  steps:
    - id: setup
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../setup.sh"
    - id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FLAKEHOST: ${{ steps.setup.outputs.bin }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_RETRIES: ${{ inputs.retries }}
        INPUT_LABELS: ${{ inputs.labels }}
        INPUT_JUNIT: ${{ inputs.junit }}
        INPUT_LEDGER: ${{ inputs.ledger }}
        INPUT_SHARE: ${{ inputs.share }}
        INPUT_FAIL_ON_NEW_FLAKES: ${{ inputs.fail-on-new-flakes }}
        INPUT_BURN_IN: ${{ inputs.burn-in }}
        INPUT_FAIL_ON_FLAKY: ${{ inputs.fail-on-flaky }}
        INPUT_COMPARE: ${{ inputs.compare }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_SETUP: ${{ inputs.setup }}
        INPUT_BUDGET: ${{ inputs.budget }}
        QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
        INPUT_TEST_MARKER: ${{ inputs.test-marker }}
      run: bash "$GITHUB_ACTION_PATH/run.sh"
