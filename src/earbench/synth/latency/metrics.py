"""The metrics of latency, and those of a model that is timed block by block."""

from earbench.core.metrics import Metric
from earbench.synth.measures.latency import IN_MS, IN_SAMPLES

JITTER = Metric("jitter_samples", "jitter samples", "samples", "lower")
XCORR_LATENCY = Metric("xcorr_latency_samples", "xcorr latency samples", "samples", "lower")
OFFSET = Metric("offset_samples", "offset samples", "samples", "lower")
TRIALS = Metric("trials", "trials")
MISSED = Metric("missed_trials", "missed trials", better="lower")
NEGATIVE = Metric("negative_trials", "negative trials", better="lower")

SPEED = Metric("realtime_factor", "speed", "x", "higher", role="cost")
MISSED_DEADLINES = Metric("missed_deadlines", "missed deadlines", better="lower")
BLOCKS = Metric("blocks", "blocks")
DEADLINE = Metric("deadline_ms", "deadline (ms)", "ms")
BLOCK_TIME = Metric("block_time_ms", "block time (ms)", "ms", "lower")

OF_TRIALS = (IN_SAMPLES, IN_MS, JITTER, XCORR_LATENCY, OFFSET, TRIALS, MISSED, NEGATIVE)
ALL = (*OF_TRIALS, SPEED, MISSED_DEADLINES, BLOCKS, DEADLINE, BLOCK_TIME)
