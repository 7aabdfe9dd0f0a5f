"""On the host: decode, resize and crop one batch of images into an array of bytes."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("paths", type=Path, help="a file with an image's path on each line")
parser.add_argument("output", type=Path)
parser.add_argument("--resize", type=int, required=True, help="the length of the shorter side")
parser.add_argument("--crop", type=int, required=True)
options = parser.parse_args()
if options.crop > options.resize:
    sys.exit(f"A crop of {options.crop} does not fit: raise `resize` from {options.resize}.")


def centre(path: str) -> np.ndarray:
    try:
        with Image.open(path) as stored:
            image = stored.convert("RGB")
    except OSError as error:
        sys.exit(f"{path}: this is not an image that can be read ({error}).")
    width, height = (options.resize * side // min(image.size) for side in image.size)
    left, top = (round((side - options.crop) / 2) for side in (width, height))
    image = image.resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(image.crop((left, top, left + options.crop, top + options.crop)))


paths = map(os.fsdecode, options.paths.read_bytes().splitlines())
np.save(options.output, np.stack([centre(path) for path in paths]))
