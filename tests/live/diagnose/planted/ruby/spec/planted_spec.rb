# frozen_string_literal: true

require 'date'
require 'socket'

RSpec.describe 'order' do
  settings = {}
  it('victim') { expect(settings).to be_empty }
  it('bystander') { expect(settings).to be_a(Hash) }
  it('polluter') { settings[:debug] = true }
end

RSpec.describe 'planted' do
  seen = []
  it('repeat') { expect(seen.push(1).size).to eq(1) }
  it('random_seed') { expect(rand).to be < 0.7 }
  it('timezone') { expect(Time.at(0).hour).to eq(0) }
  it('locale') { expect(`env printf %.1f 1`).to eq('1.0') }
  it('clock') { expect(Date.today.next_year.day).to eq(Date.today.day) }
  it('network') { TCPSocket.new('127.0.0.1', ENV.fetch('PORT')).close }

  it 'parallelism' do
    expect(IO.popen([ENV.fetch('COUNT_COPIES'), File.read('/proc/self/comm').strip], &:read).to_i).to eq(1)
  end

  # A pause ends with this signal, which a machine that is merely slow never sends.
  resumed = false
  trap('CONT') { resumed = true }
  it 'cpu_load' do
    sleep 0.3
    expect(resumed).to be(false)
  end
end
