#!/usr/bin/env bats

export BATS_TEST_TIMEOUT=1

@test "waits for the bank" {
  sleep 3
}
