#!/bin/sh
# A suite that only the plugin in tests/frozen-v1/ can read. It fails on every other run.
if [ -s "$STATE/failed" ]; then
  : >"$STATE/failed"
  printf 'frozen pass thaws\nfrozen end\n'
else
  echo yes >"$STATE/failed"
  printf 'frozen fail thaws\nfrozen end\n'
  exit 1
fi
