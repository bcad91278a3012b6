name: flakehost affected report
description: Sum up the selections and checks since the last report, and open an issue for each missed test.

inputs:
  artifact-prefix:
    description: Read the artifacts whose names start with this (`affected-`).
    default: ""
  workflow:
    description: Read only the runs of these workflows, one file name a line.
    default: ""
  hours:
    description: How far back the first report looks (24).
    default: ""
  report-label:
    description: Comment on the open issue with this label. Empty for no comment.
    default: test-selection
  miss-label:
    description: Open an issue with this label for each missed test. Empty for none.
    default: missed-test
  github-token:
    description: The token for GitHub's API.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: setup
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../setup.sh"
    - id: report
      shell: bash
      env:
        FLAKEHOST: ${{ steps.setup.outputs.bin }}
        INPUT_ARTIFACT_PREFIX: ${{ inputs.artifact-prefix }}
        INPUT_WORKFLOW: ${{ inputs.workflow }}
        INPUT_HOURS: ${{ inputs.hours }}
        INPUT_REPORT_LABEL: ${{ inputs.report-label }}
        INPUT_MISS_LABEL: ${{ inputs.miss-label }}
        GH_TOKEN: ${{ inputs.github-token }}
        GH_ENTERPRISE_TOKEN: ${{ inputs.github-token }}
      run: bash "$GITHUB_ACTION_PATH/run.sh"
