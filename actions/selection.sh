# shellcheck shell=bash
# Sourced after lib.sh by the record, run and check actions.

# selection_options: adds the inputs that the record, run and check actions share. The command ends the arguments.
selection_options() {
  if enabled upload "$INPUT_UPLOAD"; then echo upload=true >>"$GITHUB_OUTPUT"; fi
  option --recordings "$FLAKEHOST_RECORDINGS"
  option --results "$FLAKEHOST_RESULTS"
  option --suite "$INPUT_SUITE"
  options --label "$INPUT_LABELS"
  options --source "$INPUT_SOURCE"
  options --env "$INPUT_ENV"
  if enabled allow-incomplete-discovery "$INPUT_ALLOW_INCOMPLETE_DISCOVERY"; then args+=(--allow-incomplete-discovery); fi
  if [ -n "$INPUT_COMMAND" ]; then args+=(-- "$INPUT_COMMAND"); fi
}
