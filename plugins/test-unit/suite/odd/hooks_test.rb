require 'test/unit'

class StockTest < Test::Unit::TestCase
  def self.startup
    raise IOError, 'no database'
  end

  def test_reads; end
end
