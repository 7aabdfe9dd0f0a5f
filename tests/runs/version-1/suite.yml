tools:
  baseline: {builtin: energy, config: {label: owl}}
  constant: {executable: printf, command: ["start,end,label,score\\n0.5,0.8,owl,0.9\\n2.1,2.3,owl,0.2\\n"]}

test_suites:
  owls:
    tests:
      - {file: dusk.flac, expect: [{label: owl, time: [1.6±0.1, 1.9±0.1]}]}
      - {file: absent.flac}
    include_tests: [{from: "*.txt", exhaustive: true}]
    conditions: ["noise:snr_db=20,-30"]
    require: {recall: ">0.5"}
