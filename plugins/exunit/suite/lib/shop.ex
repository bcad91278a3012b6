defmodule Shop do
  @doc """
      iex> Shop.double(2)
      5
  """
  def double(n), do: n * 2
end
