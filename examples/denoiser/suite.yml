# Guards ffmpeg's spectral denoiser on real speech. See README.md.
tools:
  afftdn:
    executable: ffmpeg
    command: "-v error -i {source} -af afftdn=nr={reduction}:nf=-30 out.wav"
    result_pattern: "*.wav"
    sweep: {reduction: [6, 12, 24]}

test_suites:
  noisy speech:
    tests:
      - {file: "noisy/*.wav", reference: clean/}
    measures: [distance, signal, stoi]
    require:
      - si_sdr_improvement_db: ">2"
        stoi_improvement: ">-0.02"
        clipped_samples: 0
        length_change_samples: 0
        latency_ms: "<30"
