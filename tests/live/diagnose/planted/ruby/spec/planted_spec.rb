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
    lock = File.join(ENV.fetch('STATE'), 'lock')
    Dir.mkdir(lock)
    sleep 0.5 * Integer(ENV.fetch('STRETCH'))
    Dir.rmdir(lock)
  end

  it 'cpu_load' do
    (10 * Integer(ENV.fetch('STRETCH'))).times do
      started = Time.now
      sleep 0.005
      expect(Time.now - started).to be < 0.055
    end
  end
end
