Given(/^a price of (\d+)$/) { |price| raise "#{price} is not 2" unless price == '2' }
Given(/^a shaky network$/) do
  Dir.mkdir(File.join(ENV.fetch('STATE'), 'flaky'))
  raise IOError, 'connection refused'
rescue Errno::EEXIST
  nil
end
Given(/^unfinished work$/) { pending }
Given(/^no carrier$/) { skip_this_scenario }
