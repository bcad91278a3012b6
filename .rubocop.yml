AllCops:
  NewCops: disable
  SuggestExtensions: false
Metrics:
  Enabled: false
Style/Documentation:
  Enabled: false
# A new first line would move every line that the fixtures name.
Style/FrozenStringLiteralComment:
  Enabled: false
# It takes RSpec's `be > 0` for a comparison.
Style/NumericPredicate:
  Exclude: ["**/*_spec.rb"]
