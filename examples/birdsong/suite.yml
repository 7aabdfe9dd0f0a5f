# Two detectors on 20 s of a Colombian morning. README.md says where to get the recording.
tools:
  auditok:                            # a third-party program: pip install auditok
    executable: auditok
    command: "{source} -e 50 -n 0.05 -s 0.15 -m 10 --printf '{{start}}\t{{end}}\tbird'"
    result_stream: stdout
  energy:                             # the built-in detector
    builtin: energy
    config: {low: 2000, high: 14000, max_gap: 0.15, label: bird}

test_suites:
  # What must never break.
  songs:
    tests:
      - name: the second spinetail song
        file: spinetail.wav
        expect:
          - {name: song, label: bird, time: [5.22±0.3, 7.87±0.3]}
          - name: nothing in the pause before it
            time: [">3.4", "<5.1"]
            match: false
          - {segment_with: event_count, count: "[8, 30]"}

  # How good each detector is, against the labels of the scikit-maad developers.
  labels:
    # Neither detector tells species apart, so both of the labelled ones count as "bird".
    label_aliases: {bird: [CRER, SP]}
    include_tests:
      - from: spinetail.txt
    # The calls are so dense that, within the usual 5 s, a tool that is always on would be right.
    scoring: {reach: 0.5}
    require:
      recall: ">0.7"
      precision: ">0.7"

  # How much noise each detector takes before it is halfway to chance.
  noise:
    label_aliases: {bird: [CRER, SP]}
    include_tests:
      - from: spinetail.txt
    # A detector that noise keeps switched on overlaps every call, so detections must also fit.
    scoring: {iou: 0.3}
    conditions: ["noise:snr_db=30,20,15,10,5,0,-5,-10"]
    require:
      f1: ">0.4"                      # on the clean recording
