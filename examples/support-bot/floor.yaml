# For a first release, which has no baseline: evalsite gate latest --policy floor.yaml --pin
column: v3 policy
min_tests: 40
require:
  - {metric: pass_rate, min: 0.6}
