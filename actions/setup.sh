#!/usr/bin/env bash
# The first step of every action: finds the flakehost of the action's own revision, and names it in the step's output
# `bin`. That is FLAKEHOST_BIN if it is set, or else the release's binary, or else a build of the source beside this script.
set -euo pipefail
# From here, so that the checkout's own toolchain file and Cargo settings play no part.
cd "$(dirname "$0")/.."
# shellcheck source=actions/download.sh
. actions/download.sh

build() {
  if ! command -v cargo >/dev/null; then
    fail "Building flakehost needs Rust. Use the action at a release's tag, install Rust, or set FLAKEHOST_BIN to a binary."
  fi
  env -u RUSTFLAGS -u CARGO_BUILD_TARGET cargo build --release --locked --package flakehost --target-dir "$folder"
}

bin=${FLAKEHOST_BIN:-}
if [ -z "$bin" ]; then
  # A folder for each copy of the source, since one job can use two tags.
  folder=$RUNNER_TEMP/flakehost-$(pwd | cksum | cut -d' ' -f1)
  bin=$folder/release/flakehost
  if [ "${RUNNER_OS:-}" = Windows ]; then bin=$bin.exe; fi
  [ -x "$bin" ] || download "$bin"
  [ -x "$bin" ] || build
fi
echo "bin=$bin" >>"$GITHUB_OUTPUT"
