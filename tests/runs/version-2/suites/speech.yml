tools:
  voice: {executable: sh, command: [-c, 'cat "$0"', "{ConfigDir}/audio/dawn.flac", "{text}"], returns: audio}
  ears: {executable: echo, command: the owl hoots, returns: text}
test_suites:
  sentences:
    listener: ears
    tests: [{text: "The owl hoots."}, {text: "The frog croaks."}]
    require: {wer: "<0.5"}
