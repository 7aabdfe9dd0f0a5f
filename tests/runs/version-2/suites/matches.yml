tools:
  ours: {builtin: fingerprint, references: "music/*.flac"}
test_suites:
  radio:
    tests:
      - {file: clips/a.flac, expect: [{label: music/tune0.flac}]}
      - {file: clips/b.flac, expect: [{segment_with: no_events}]}
