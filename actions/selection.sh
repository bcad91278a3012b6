# shellcheck shell=bash
# Sourced after lib.sh by the record, run and check actions.

# ask_for_upload: turns the action's last step on, where it can work. Version 3 of upload-artifact cannot be a step of
# ours for the other servers, since github.com refuses every job that names it.
ask_for_upload() {
  case ${GITHUB_SERVER_URL:-https://github.com} in
    https://github.com | https://*.ghe.com) echo upload=true >>"$GITHUB_OUTPUT" ;;
    *)
      echo "::warning::The results are not uploaded, since GitHub Enterprise Server lacks upload-artifact v4." \
        "Set upload to false, and give the outputs artifact and results to actions/upload-artifact@v3."
      ;;
  esac
}

# selection_options: adds the inputs that the record, run and check actions share. The command ends the arguments.
selection_options() {
  if enabled upload "$INPUT_UPLOAD"; then ask_for_upload; fi
  option --recordings "$FLAKEHOST_RECORDINGS"
  option --results "$FLAKEHOST_RESULTS"
  option --suite "$INPUT_SUITE"
  options --label "$INPUT_LABELS"
  options --source "$INPUT_SOURCE"
  options --env "$INPUT_ENV"
  if enabled allow-incomplete-discovery "$INPUT_ALLOW_INCOMPLETE_DISCOVERY"; then args+=(--allow-incomplete-discovery); fi
  if [ -n "$INPUT_COMMAND" ]; then args+=(-- "$INPUT_COMMAND"); fi
}
