defmodule Shop.CartTest do
  use ExUnit.Case
  doctest Shop

  test "adds", do: assert(1 + 1 == 2)

  describe "adds" do
    test "tax: (eu) [a]", do: assert(Shop.double(1) == 3)
  end

  test "flaky" do
    counter = System.get_env("STATE") <> "/flaky"
    File.write!(counter, "x", [:append])
    if rem(File.stat!(counter).size, 2) == 1, do: raise("Connection refused")
  end

  @tag :skip
  test "skips", do: :ok

  @tag odd: true, timeout: 50
  test "hangs", do: Process.sleep(:infinity)
end

defmodule Shop.StockTest do
  use ExUnit.Case
  @moduletag :odd
  setup_all do: raise("no database")
  test "counts", do: :ok
end
