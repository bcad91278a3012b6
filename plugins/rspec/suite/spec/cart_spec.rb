# Flaky, broken and stable examples with awkward names.
def first_time?(name)
  Dir.mkdir(File.join(ENV.fetch('STATE'), name))
rescue Errno::EEXIST
  false
end

RSpec.shared_examples 'a total' do
  it('is positive') { expect(total).to be > 0 }
end

RSpec.describe 'Cart' do
  it('adds') { expect(1 + 1).to eq(2) }

  it 'adds tax' do
    expect(
      19
    ).to eq(20)
  end

  it "syncs (it's [1] + \"2\")" do
    raise IOError, 'connection refused' if first_time?('flaky')
  end

  it 'ships' do
    pending 'no carrier yet'
    raise 'no carrier'
  end

  context 'when empty' do
    subject(:total) { 0 }

    it { is_expected.to eq(0) }
    it_behaves_like 'a total'
  end
end
