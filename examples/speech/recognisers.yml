tools:
  whisper: {python: "tools.py:whisper", returns: text, sample_rate: 16000, timeout: 300}
  sphinx: {python: "tools.py:sphinx", returns: text, sample_rate: 16000, timeout: 300}

test_suites:
  prompts:
    include_tests: [prompts/text]
    normalize: english
    conditions: ["noise:snr_db=20,5+telephone"]
    require: {wer: "<0.9"}
