"""On the target: run an ONNX classifier on one batch, an image at a time."""

import argparse
import json
import sys
import time

import numpy as np
import onnxruntime

TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}


def channels(text: str) -> np.ndarray:
    return np.array(text.split(","), np.float32)


parser = argparse.ArgumentParser(description=__doc__)
for name in ("model", "images", "scores"):
    parser.add_argument(name)
parser.add_argument("--mean", type=channels, required=True)
parser.add_argument("--std", type=channels, required=True)
options = parser.parse_args()

session = onnxruntime.InferenceSession(options.model, providers=["CPUExecutionProvider"])
wanted = session.get_inputs()[0]
if len(wanted.shape) != 4 or wanted.type not in TYPES:
    sys.exit(f"The model takes {wanted.type} of shape {wanted.shape}, which is not an image.")
is_channels_last = wanted.shape[3] == 3


def feed(image: np.ndarray) -> dict[str, np.ndarray]:
    if TYPES[wanted.type] != np.uint8:
        image = (image / np.float32(255) - options.mean) / options.std
    image = image if is_channels_last else image.transpose(2, 0, 1)
    return {wanted.name: np.ascontiguousarray(image[None], TYPES[wanted.type])}


images = np.load(options.images)
# The first call is slower than the rest, and is not timed.
session.run(None, feed(images[0]))
with open(options.scores, "w") as output:  # noqa: PTH123
    for image in images:
        inputs = feed(image)
        began = time.perf_counter()
        scores = session.run(None, inputs)[0].ravel()
        taken_ms = 1000 * (time.perf_counter() - began)
        print(f"1,{len(scores)}", ",".join(map(repr, scores.tolist())), sep="\n", file=output)
        metric = {"type": "NET", "metric": "latency", "unit": "ms", "value": taken_ms}
        print("PyTorchObserver", json.dumps(metric))
