#!/usr/bin/env bash
# The first step of every action: builds the flakehost that lies beside this script, which is the one of the action's
# own tag, and names it in the step's output `bin`. With FLAKEHOST_BIN set, it names that binary instead.
set -euo pipefail

bin=${FLAKEHOST_BIN:-}
if [ -z "$bin" ]; then
  # From here, so that the checkout's own toolchain file and Cargo settings play no part.
  cd "$(dirname "$0")/.."
  # A folder for each copy of the source, since one job can use two tags.
  target=$RUNNER_TEMP/flakehost-build-$(pwd | cksum | cut -d' ' -f1)
  bin=$target/release/flakehost
  if [ ! -x "$bin" ]; then
    if ! command -v cargo >/dev/null; then
      echo "::error::Building flakehost needs Rust. Install it first, or set FLAKEHOST_BIN to a flakehost binary."
      exit 1
    fi
    env -u RUSTFLAGS -u CARGO_BUILD_TARGET cargo build --release --locked --package flakehost --target-dir "$target"
  fi
fi
echo "bin=$bin" >>"$GITHUB_OUTPUT"
