tools:
  clicks:
    builtin: clicks
    config: {crest_db: 20}

test_suites:
  dives:
    include_tests: [{from: "recordings/*.clk", exhaustive: true}]
    scoring: {mode: onset}
    conditions: ["hum:level_db=-40,-30,-20,-10"]
    require: {f1: ">0.99"}
