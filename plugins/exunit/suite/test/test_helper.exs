ExUnit.start(exclude: [:odd])
