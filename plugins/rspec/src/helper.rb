# Loaded into RSpec by flakehost: selects and orders examples, and reports each one. The plan is appended to this file.
module FlakehostRSpec
  class << self
    attr_reader :plan

    def install(plan)
      @plan = plan
      srand(plan[:seed]) if plan[:seed]
      RSpec::Core::FilterManager.prepend(Selection) if plan[:tests]
      RSpec::Core::Runner.prepend(Run)
    end

    def text(value)
      value.to_s.dup.force_encoding('UTF-8').scrub
    end

    # An example's id, and its description alone, which is all that a log cut short may give.
    def names(example)
      title = text(example.full_description).gsub(/[[:cntrl:]]/, ' ').gsub(/:0x\h{8,}/, '').strip
      ["#{text(example.metadata[:rerun_file_path]).sub(%r{\A\./}, '')}::#{title}", title]
    end

    # The places of an example among the wanted tests.
    def places(example)
      @places ||= begin
        examples = RSpec.world.all_examples
        known = examples.flat_map { |each| names(each) }.group_by(&:itself)
        # A one-liner gets the rest of its description only by running, so its group stands for it.
        one_liners = examples.select { |each| each.metadata[:description].to_s.empty? }
        groups = one_liners.map { |each| names(each).first }.uniq
        plan[:tests].each_index.group_by do |at|
          id = plan[:tests][at]
          known.key?(id) ? id : groups.select { |group| id.start_with?("#{group} ") }.max_by(&:size)
        end
      end
      found = @places.values_at(*names(example)).compact.flatten
      example.metadata[:description].to_s.empty? ? found.first(1) : found
    end

    def in_usual_order(group)
      order = group.ordering_strategy
      order.order(group.filtered_examples) + order.order(group.children).flat_map { |child| in_usual_order(child) }
    end

    def arrange(groups)
      examples = groups.flat_map { |group| in_usual_order(group) }
      examples.reverse! if plan[:order] == :reversed
      if plan[:order] == :given
        placed = examples.each_with_index.flat_map do |example, at|
          places(example).map { |place| [place, at, example] }
        end
        examples = placed.sort_by { |entry| entry.first(2) }.map(&:last)
      end
      seen = {}.compare_by_identity
      examples = examples.flat_map { |example| [example] * (plan[:repeat] || 1) }
      examples.map { |example| seen[example] ? copy(example) : seen[example] = example }
              .each_with_object([]) { |example, visits| visits << Visit.new(example) unless visits.last&.take(example) }
    end

    # An example keeps its result, so a second run needs a second object.
    def copy(example)
      metadata = example.metadata.merge(execution_result: RSpec::Core::Example::ExecutionResult.new)
      example.dup.tap { |twin| twin.instance_variable_set(:@metadata, metadata) }
    end
  end

  module Selection
    def prune(examples)
      super.reject { |example| FlakehostRSpec.places(example).empty? }
    end
  end

  # One pass through a top-level group. RSpec runs a group's examples before its children, and enters each child once,
  # so another order takes several passes.
  class Visit
    attr_reader :filtered_examples

    def initialize(example)
      @filtered_examples = [example]
      @entered = example.example_group.parent_groups.reverse
    end

    def take(example)
      last = @filtered_examples.last.example_group
      path = example.example_group.parent_groups
      unless example.example_group == last
        return false if path.last != @entered.first || @entered.include?(path.first)
        return false unless ((path & @entered) - last.parent_groups).empty?
      end
      @entered |= path.reverse
      @filtered_examples << example
    end

    def descendants
      [self]
    end

    def order(items)
      items.first.is_a?(Class) ? @entered & items : items
    end

    def run(reporter)
      visit = self
      by_group = @filtered_examples.group_by(&:example_group)
      @entered.first.descendants.each do |group|
        RSpec.world.filtered_examples[group] = by_group.fetch(group, [])
        group.instance_variable_set(:@descendant_filtered_examples, nil)
        group.define_singleton_method(:ordering_strategy) { visit }
      end
      @entered.first.run(reporter)
    end
  end

  class Report
    def initialize(expected)
      @expected = expected
      @path = "#{FlakehostRSpec.plan[:report]}-#{Process.pid}-#{object_id}.json"
      # If this process dies, the reports of the others must not pass for the whole suite.
      File.write(@path, '{"examples":[],"summary_line":"","stopped_early":true}')
    rescue SystemCallError => e
      warn "flakehost could not write its report: #{e.message}"
    end

    def dump_summary(summary)
      # Loaded this late so that Bundler has chosen the version.
      require 'json'
      examples = summary.examples.map { |example| describe(example) }
      stopped = examples.size < @expected || (summary.failure_count.positive? && threshold?)
      defined = RSpec.configuration.ordering_registry.fetch(:global).is_a?(RSpec::Core::Ordering::Identity)
      report = { examples: examples, summary_line: summary.totals_line, stopped_early: stopped, defined_order: defined }
      File.write(@path, JSON.generate(report))
    rescue StandardError, LoadError => e
      warn "flakehost could not write its report: #{e.message}"
    end

    private

    # SimpleCov checks its thresholds only once every example has passed.
    def threshold?
      return false unless defined?(SimpleCov) && !FlakehostRSpec.plan[:no_thresholds]

      limits = [SimpleCov.minimum_coverage, SimpleCov.minimum_coverage_by_file, SimpleCov.maximum_coverage_drop]
      limits.zip([0, 0, 100]).any? { |limit, unset| limit != unset && limit != {} }
    end

    def describe(example)
      result = example.execution_result
      retried = example.metadata.fetch(:retry_exceptions, []).first(example.metadata[:retry_attempts].to_i)
      {
        id: FlakehostRSpec.text(example.id),
        description: FlakehostRSpec.text(example.description),
        full_description: FlakehostRSpec.text(example.full_description),
        status: RSpec.configuration.dry_run? ? 'pending' : result.status.to_s,
        exception: result.exception && exception(result.exception),
        retried: retried.map { |error| exception(error) }
      }
    end

    def exception(error)
      { class: error.class.name, message: FlakehostRSpec.text(error.message) }
    end
  end

  module Run
    def run_specs(groups)
      plan = FlakehostRSpec.plan
      groups = FlakehostRSpec.arrange(groups) if plan[:order] || plan[:repeat]
      report = plan[:report] && Report.new(RSpec.world.example_count(groups))
      RSpec.configuration.reporter.register_listener(report, :dump_summary) if report
      # The generated spec_helper.rb seeds the generator too.
      srand(plan[:seed]) if plan[:seed]
      if plan[:no_thresholds] && defined?(SimpleCov)
        SimpleCov.minimum_coverage(0)
        SimpleCov.minimum_coverage_by_file(0)
        SimpleCov.maximum_coverage_drop(100)
      end
      super(groups)
    end
  end
end
