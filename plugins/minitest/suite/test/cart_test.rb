# Flaky, broken and stable tests with awkward names.
require 'minitest/autorun'

class CartTest < Minitest::Test
  def test_adds
    print 'some output'
  end

  def test_adds_tax
    assert_equal 20, 19
  end

  def test_ships
    skip 'no carrier yet'
  end
end

describe 'Stock' do
  it "syncs (it's [1] + a/b) #2" do
    Dir.mkdir(File.join(ENV.fetch('STATE'), 'flaky'))
    raise IOError, 'connection refused'
  rescue Errno::EEXIST
    pass
  end
end
