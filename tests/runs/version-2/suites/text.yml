tools:
  mine: {executable: echo, command: the owl hoots once, returns: text}
test_suites:
  calls:
    tests:
      - {file: audio/dawn.flac, text: "The owl hoots twice.", speaker: ann}
      - {file: audio/dusk.flac, text: "An owl hoots.", speaker: bob}
    conditions: ["gain:db=-6"]
    require: {wer: "<0.5"}
