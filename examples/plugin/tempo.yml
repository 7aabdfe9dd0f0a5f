tools:
  peaks:
    executable: python3
    command: "{ConfigDir}/estimate_tempo.py {source}"
    returns: tempo

test_suites:
  metronomes:
    tests:
      - {file: metronomes/60/*.wav, tempo: 60}
      - {file: metronomes/96/*.wav, tempo: 96}
      - {file: metronomes/132/*.wav, tempo: 132}
    conditions: ["noise:snr_db=20,10,0,-10"]
    require: {tempo_accuracy: ">0.9"}
