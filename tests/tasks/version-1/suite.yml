# The folder golden/ is as `earbench test --update-references` wrote it in format version 1.
# Never make it again.
tools:
  copy: {executable: cat, command: "{source}", returns: audio}
test_suites:
  tones:
    tests: [{file: "in/**/*.wav", reference: "golden/{tool}"}]
    require: {null_db: "<-100"}
