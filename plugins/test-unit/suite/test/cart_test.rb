# Flaky, broken and stable tests with awkward names.
require 'test/unit'

class CartTest < Test::Unit::TestCase
  def test_adds
    print 'some output'
  end

  def test_adds_tax
    assert_equal 20, 19
  end

  def test_ships
    omit 'no carrier yet'
  end

  def test_refunds
    pend 'not written'
  end

  def test_warns
    notify 'slow'
  end

  data('one (1)' => 1, 'two' => 2)
  def test_price(price)
    assert_equal 2, price
  end

  sub_test_case 'when offline' do
    test "syncs (it's [1] + a/b),\tnow" do
      Dir.mkdir(File.join(ENV.fetch('STATE'), 'flaky'))
      raise IOError, 'connection refused'
    rescue Errno::EEXIST
      assert true
    end
  end
end
