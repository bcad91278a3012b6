#!/usr/bin/env bats

setup_file() {
  false
}

@test "pays" {
  true
}
