"""Print the tempo of a mono 16-bit WAV file: one beat for each typical gap between loud peaks."""

import array
import itertools
import statistics
import sys
import wave

with wave.open(sys.argv[1]) as recording:
    rate = recording.getframerate()
    samples = array.array("h", recording.readframes(recording.getnframes()))

threshold = max(map(abs, samples)) / 2
beats = []
for position, sample in enumerate(samples):
    if abs(sample) > threshold and (not beats or position - beats[-1] > rate / 10):
        beats.append(position)
print(60 * rate / statistics.median(later - beat for beat, later in itertools.pairwise(beats)))
