# The earbench demo. Change anything here, then run: earbench test suite.yml
# The recordings are synthetic, and their labels were written by the program that made them.

# Every tool takes every test. These two are the built-in detector with different settings.
tools:
  eager:                      # hears faint birds, but also twigs
    builtin: energy
    config: {low: 2000, high: 6000, threshold_db: 5, label: bird}
  cautious:                   # hears only what is loud
    builtin: energy
    config: {low: 2000, high: 6000, threshold_db: 18, label: bird}

  # Your own detector may be any program...
  # mine:
  #   executable: my-detector
  #   command: "--input {source}"
  #   result_stream: stdout
  # ...or a Python function, detect(samples, sample_rate):
  # mine:
  #   python: detector.py:detect

test_suites:
  # Written expectations: each must be met, or the run fails.
  basics:
    tests:
      - name: one clear call
        file: one_call.wav
        expect:
          - label: bird
            bounds: [1.5±0.1, ≈3000, 2±0.1, ≈4000]   # start, low, end, high
          - segment_with: no_other_events
      - name: wind is no bird
        file: wind.wav
        expect:
          - segment_with: no_events

  # Label tables (these are Audacity's): tools are scored, and `require` says what is good enough.
  forest:
    include_tests:
      - from: "forest/*.txt"
        exhaustive: true      # every bird is labelled, so anything else is a false alarm
    scoring:
      mode: overlap           # a call is found if a detection with its label overlaps it
      reach: 1                # in so dense a chorus, a detection must end within 1 s of a call
    require:
      f1: ">0.4"
