# shellcheck shell=bash
# What the actions' scripts share. Inputs reach them as variables, never as text pasted into a script.

args=()

# option FLAG VALUE: adds the option to `args`, unless the value is empty.
option() {
  if [ -n "$2" ]; then args+=("$1=$2"); fi
}

# options FLAG LINES: adds the option once for each line.
options() {
  local line
  while IFS=$' \t\r' read -r line; do option "$1" "$line"; done <<<"$2"
}

# enabled INPUT VALUE: whether a boolean input is on. A typing mistake must not turn a check off.
enabled() {
  case $2 in
    true | True | TRUE) return 0 ;;
    false | False | FALSE | '') return 1 ;;
  esac
  echo "::error::The input $1 must be true or false."
  exit 2
}

# use_cache VALUE: points flakehost at the folder that the action restores and saves, or at none.
use_cache() {
  export FLAKEHOST_CACHE=off
  if enabled cache "$1"; then FLAKEHOST_CACHE=$RUNNER_TEMP/flakehost-cache; fi
}
