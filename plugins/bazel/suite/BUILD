load(":defs.bzl", "script_test")

script_test(name = "adds", script = "true")
script_test(name = "adds_tax", script = "echo 'AssertionError: 2 != 3'; echo '[  FAILED  ] Cart.Tax (0 ms)'; false")
script_test(name = "flaky", script = "printf x >>$STATE/flaky; test $(($(wc -c <$STATE/flaky) % 2)) = 0")
