tools:
  mine:
    executable: sh
    command: [-c, 'printf "start,end,label,score\n0.4,0.5,$LABEL,0.9\n{start},0.7,owl,0.4\n"']
    env: {LABEL: owl}
    build: "true"
    load_timeout: 60
    sweep: {start: [0.45, 0.6]}
test_suites:
  owls:
    include_tests: [{from: "calls/*.txt", audio: audio, exhaustive: true}]
    scoring: {reach: 0.05, shots: 1}
    metadata: sites.csv
    by: [site]
    require: {recall: ">0.1"}
