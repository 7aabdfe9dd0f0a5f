tools:
  mine: {executable: printf, command: ['0\t0.5\tone\n0.5\t0.9\ttwo'], returns: speakers}
test_suites:
  meetings:
    include_tests: [{from: "turns/*.rttm", audio: audio}]
    require: {der: "<0.5"}
