"""The measures of an output against its reference.

Each is one module with a `Measure`, which declares its metrics and compares one pair of sounds.
To add one, write such a module, list it in `catalogue`, and name its family below if that is new.
Suites and the folder commands then get its figures with intervals, a row for each file, `require`,
`compare` and a part of the report.
"""

# What a suite may ask for by name. It is known without importing the measures.
FAMILIES = (
    "pitch", "loudness", "timbre", "distance", "signal", "stoi", "estoi", "pesq", "dnsmos", "mcd",
    "latency",
)  # fmt: skip
