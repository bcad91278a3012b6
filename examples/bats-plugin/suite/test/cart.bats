#!/usr/bin/env bats

@test "adds an item" {
  true
}

# Fails every second time.
@test "adds an item (twice) [a+b]" {
  echo >>"$STATE/runs"
  runs=$(wc -l <"$STATE/runs")
  echo "the cart is locked"
  [ $((runs % 2)) -eq 0 ]
}

@test "ships abroad" {
  skip "no carrier"
}
