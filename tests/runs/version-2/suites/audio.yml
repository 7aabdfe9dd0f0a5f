tools:
  copy: {executable: cat, command: "{source}", returns: audio}
test_suites:
  hiss:
    tests: [{file: "audio/*.flac", reference: clean/}]
    measures: [signal, "measure.py:largest_step"]
    require: {largest_step: "<2"}
