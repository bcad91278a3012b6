# Names every test in the form of `mix test --trace`, which itself would switch off timeouts and concurrency.
defmodule Flakehost.Formatter do
  use GenServer

  @report Path.join(__DIR__, "exunit.log")

  def init(_options), do: File.open(@report, [:append, :binary])

  # The user's filters left it out, so no retry may select it.
  def handle_cast({:test_finished, %{state: {:excluded, _}}}, report), do: {:noreply, report}

  # Its module's `setup_all` failed.
  def handle_cast({:test_finished, %{state: {:invalid, %{state: {:failed, _} = state}}} = test}, report) do
    handle_cast({:test_finished, %{test | state: state}}, report)
  end

  def handle_cast({:test_finished, test}, report) do
    # Each test has one line.
    name = "#{test.name}" |> String.replace("\n", "\\n") |> String.replace("\r", "\\r")
    test = %{test | name: String.to_atom(name)}
    file = Path.relative_to_cwd(test.tags.file)
    heading = "#{inspect(test.module)} [#{file}]\n  * #{test.name}"
    IO.binwrite(report, "#{heading} (#{status(test.state)}) [L##{test.tags.line}]\n#{details(test)}\n")
    {:noreply, report}
  end

  def handle_cast(event, report) when elem(event, 0) == :suite_finished do
    IO.binwrite(report, "Finished in 0.0 seconds\n")
    {:noreply, report}
  end

  def handle_cast(_event, report), do: {:noreply, report}

  defp status(nil), do: "0ms"
  defp status({:failed, _}), do: "0ms"
  defp status(_), do: "skipped"

  defp details(%{state: {:failed, failures}} = test) do
    apply(ExUnit.Formatter, :format_test_failure, [test, failures, 1, 80, &plain/2])
  end

  defp details(_test), do: ""

  defp plain(:diff_enabled?, _default), do: false
  defp plain(_kind, text), do: text
end
