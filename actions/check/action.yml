name: flakehost affected check
description: Compare a selection with a full run, and name the failures that it missed.

inputs:
  full:
    description: The JUnit report of the full run, or globs of its parts, one a line.
    required: true
  other:
    description: The reports of other selectors to audit, one `name=file` a line.
    default: ""
  fail-on-miss:
    description: Fail this step when a test was missed.
    default: "false"
  rerun:
    description: Run a suspected miss again, to tell it from a flake.
    default: "true"
  base:
    description: Compare with the commit at which this branch left this one. By default, a pull request's base.
    default: ""
  command:
    description: The test command. By default, the one in `.flake.toml`.
    default: ""
  key-prefix:
    description: Names the recordings and the artifact. Give each cell of a matrix its own, and the same one in every action.
    default: flakehost-${{ runner.os }}
  suite:
    description: A named suite of `.flake.toml`.
    default: ""
  labels:
    description: What sets this environment apart, one `key=value` a line.
    default: ""
  source:
    description: Folders whose code the tests load from an installed copy, one a line.
    default: ""
  env:
    description: The names of the environment variables that tests depend on, one a line.
    default: ""
  allow-incomplete-discovery:
    description: Go on when the list of tests may be short.
    default: "false"
  results:
    description: The folder for `plan.json`, `junit.xml` and `check.json`, from the workspace. By default, a temporary one.
    default: ""
  upload:
    description: Upload the results as the artifact `affected-KEY-PREFIX`, for the report action. Not on GitHub Enterprise Server.
    default: "true"
  working-directory:
    description: The folder to run in.
    default: "."

outputs:
  results:
    description: The folder of the results.
    value: ${{ steps.names.outputs.results }}
  artifact:
    description: The name under which the report action looks for them.
    value: ${{ steps.names.outputs.artifact }}

runs:
  using: composite
  steps:
    - id: setup
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../setup.sh"
    - id: names
      shell: bash
      env:
        INPUT_KEY_PREFIX: ${{ inputs.key-prefix }}
        INPUT_RESULTS: ${{ inputs.results }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      run: bash "$GITHUB_ACTION_PATH/../affected.sh"
    - uses: actions/cache/restore@v4
      with:
        path: ${{ steps.names.outputs.recordings }}
        key: ${{ steps.names.outputs.key }}
        restore-keys: ${{ steps.names.outputs.of-any }}
    - id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FLAKEHOST: ${{ steps.setup.outputs.bin }}
        FLAKEHOST_RECORDINGS: ${{ steps.names.outputs.recordings }}
        FLAKEHOST_RESULTS: ${{ steps.names.outputs.results }}
        INPUT_FULL: ${{ inputs.full }}
        INPUT_OTHER: ${{ inputs.other }}
        INPUT_FAIL_ON_MISS: ${{ inputs.fail-on-miss }}
        INPUT_RERUN: ${{ inputs.rerun }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_LABELS: ${{ inputs.labels }}
        INPUT_SOURCE: ${{ inputs.source }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_ALLOW_INCOMPLETE_DISCOVERY: ${{ inputs.allow-incomplete-discovery }}
        INPUT_UPLOAD: ${{ inputs.upload }}
      run: bash "$GITHUB_ACTION_PATH/run.sh"
    - if: ${{ !cancelled() && steps.check.outputs.upload == 'true' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.names.outputs.artifact }}
        path: ${{ steps.names.outputs.results }}
        if-no-files-found: ignore
        include-hidden-files: "true"
        overwrite: "true"
