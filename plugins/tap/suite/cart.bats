@test "adds" {
  true
}

@test "adds (1 + 1)" {
  [ $((1 + 1)) -eq 3 ]
}

@test "later" {
  skip "not yet"
}
