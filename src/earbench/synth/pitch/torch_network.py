"""CREPE's network in PyTorch, for a GPU."""

import threading
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from earbench.audio import Samples
from earbench.synth.pitch.weights import read_classifier, read_stages


class TorchNetwork:
    """Maps normalised frames of 1024 samples to 360 activations each. Safe to share by threads."""

    batch = 256

    def __init__(self, weights: Path, device: str) -> None:
        self._device = device
        self._stages = [[self._tensor(part) for part in stage] for stage in read_stages(weights)]
        self._classifier = [self._tensor(part) for part in read_classifier(weights)]
        # One batch at a time, so that the device's memory does not grow with the threads.
        self._turn = threading.Lock()

    def __call__(self, frames: Samples) -> Samples:
        """Return the sigmoid activations."""
        # TF32 would round the products to ten bits, and move the figures.
        exact = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
        with self._turn, torch.inference_mode(), exact:
            values = self._tensor(frames)[:, None]
            for depth, (kernel, bias, scale, shift) in enumerate(self._stages):
                values = functional.pad(values, (31, 32) if depth else (254, 254))
                values = functional.conv1d(values, kernel, bias, stride=1 if depth else 4).relu()
                values = functional.max_pool1d(values * scale[:, None] + shift[:, None], 2)
            logits = functional.linear(values.transpose(1, 2).flatten(1), *self._classifier)
            return np.asarray(logits.sigmoid().cpu().numpy())

    def _tensor(self, values: Samples) -> torch.Tensor:
        return torch.tensor(values, device=self._device)
