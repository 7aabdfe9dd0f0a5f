tools:
  piper: {python: "tools.py:piper", returns: audio, timeout: 300}
  espeak: {executable: espeak-ng, command: "-v en-us -w out.wav {text}", result_pattern: "*.wav"}
  whisper: {python: "tools.py:whisper", returns: text, sample_rate: 16000, timeout: 300}

test_suites:
  sentences:
    listener: whisper
    include_tests: [prompts/text]
    normalize: english
    conditions: ["noise:snr_db=5"]
    require: {wer: "<0.5"}
