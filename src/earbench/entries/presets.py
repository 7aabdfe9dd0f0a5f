"""Detectors that need only be named. The user installs each, and keys beside `preset` win."""

from typing import Any

DETECTORS: dict[str, dict[str, Any]] = {
    # BirdNET-Analyzer 2.4. A place and a week (1 to 48) narrow its list of species; -1 is none.
    "birdnet": {
        "executable": "birdnet-analyze",
        "command": "{source} --output {output} --rtype table --min_conf {min_confidence} "
        "--lat {latitude} --lon {longitude} --week {week} --overlap {overlap} --threads 1",
        "config": {
            "min_confidence": "0.1",
            "latitude": "-1",
            "longitude": "-1",
            "week": "-1",
            "overlap": "0",
        },
        "per": "folder",
        "batch_size": 50,
        "result_pattern": "*.selection.table.txt",
        "load_timeout": 600,
    },
    # BatDetect2 1.3.
    "batdetect2": {
        "executable": "batdetect2",
        "command": "detect {source} {output} {min_confidence} --time_expansion_factor {expansion} "
        "--save_preds_if_empty --quiet",
        "config": {"min_confidence": "0.3", "expansion": "1"},
        "per": "folder",
        "batch_size": 50,
        "result_pattern": "*.json",
        "load_timeout": 600,
    },
    "silero": {"python": "earbench.tools.builtin.silero:detect", "sample_rate": 16000},
}
