"""Fit the network by which the fingerprinter weighs a reference's peaks, and replace its weights.

python benchmarks/fingerprint_training.py TUNING_MUSIC TUNING_SPEECH

It needs PyTorch, and about 20 minutes on one core. Afterwards, `fingerprint_chance.py` on the same
music says how the constants of `search/chance.py` must change.
"""

import argparse
import math
import tempfile
from pathlib import Path

import numpy as np
import torch
from fingerprint_examples import Alignment, Example, Examples
from torch.nn.functional import pad, softplus

from earbench.fingerprint.search.evidence import LAYERS, REACHES, WEIGHTS_PATH

BATCH = 24
# The evidence at which a match is as likely as not. It only sets the scale of the weights.
EVEN_ODDS = 12.0
FALSE_WEIGHT = 3.0
# Tracks that truly share a passage are labelled as wrong too, so no one error may cost more.
MOST_LOSS = 8.0
EDGE_FRAMES = 10


class Network(torch.nn.Module):
    """The network of `search/evidence.py`, for many alignments at once."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(ins, outs) for outs, ins in LAYERS)
        # A change of speed or pitch gives chance more tries.
        self.changed_cost = torch.nn.Parameter(torch.tensor(3.0))

    def forward(self, clues: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """Take clues shaped (alignments, peaks, clues), and return each peak's evidence."""
        first, second, third, last = self.layers
        features = second(first(clues).relu()).relu()
        at = torch.arange(clues.shape[1])
        is_peak = at < lengths[:, None]
        sums, parts = (features * is_peak[..., None]).cumsum(1), [features]
        for reach in REACHES:
            ahead = torch.cat([sums, sums[:, -1:].expand(-1, reach, -1)], 1)[:, reach:]
            behind = pad(sums, (0, 0, reach + 1, 0))[:, : len(at)]
            counts = torch.minimum(at + reach + 1, lengths[:, None]) - (at - reach).clamp(0)
            parts.append((ahead - behind) / counts.clamp(1)[..., None])
        return last(third(torch.cat(parts, 2)).relu())[..., 0] * is_peak / 4

    def flat_weights(self) -> np.ndarray:
        """Return the weights in the order of their file."""
        parts = [part.detach().ravel() for it in self.layers for part in (it.weight, it.bias)]
        return torch.cat([*parts[:-2], parts[-2] / 4, parts[-1] / 4]).numpy()


def stacked(arrays: list[np.ndarray], filler: float = 0) -> torch.Tensor:
    """Pad arrays to one length."""
    tensors = [torch.from_numpy(array).float() for array in arrays]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=filler)


def scores_of(network: Network, alignments: list[Alignment]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each peak's evidence, and each alignment's score: that of its best run of peaks."""
    lengths = torch.tensor([len(alignment.time) for alignment in alignments])
    evidence = network(stacked([alignment.clues for alignment in alignments]), lengths)
    so_far = pad(evidence.cumsum(1), (1, 0))
    best = (so_far[:, 1:] - so_far[:, :-1].cummin(1).values).amax(1)
    is_changed = torch.tensor([alignment.is_changed for alignment in alignments])
    return evidence, best - network.changed_cost * is_changed


def edge_loss(evidence: torch.Tensor, examples: list[Example]) -> torch.Tensor:
    """Return how unlikely it is that each run begins and ends where its track does."""
    time = stacked([example.true.time for example in examples], math.inf)
    after = evidence[:, : time.shape[1]].cumsum(1)
    before = after - evidence[:, : time.shape[1]]
    after = after - 1e4 * time.isinf()
    near = []
    for edges in ([it.start for it in examples], [it.end for it in examples]):
        distance = (time - torch.tensor(edges)[:, None]).abs()
        near.append(-1e4 * (distance > distance.amin(1, keepdim=True) + EDGE_FRAMES))
    right = (near[0] - before).logsumexp(1) + (near[1] + after).logsumexp(1)
    return ((after + (-before).logcumsumexp(1)).logsumexp(1) - right).clamp(0)


def loss_of(network: Network, batch: list[Example]) -> torch.Tensor:
    """Ask that true alignments pass, at their place and between their edges, and no others."""
    positives = [example for example in batch if example.true]
    rivals = [(row, other) for row, it in enumerate(positives) for other in it.elsewhere]
    wrong = [alignment for example in batch for alignment in example.wrong]
    alignments = [it.true for it in positives] + [other for _, other in rivals] + wrong
    evidence, scores = scores_of(network, alignments)
    true, elsewhere, false = scores.split([len(positives), len(rivals), len(wrong)])

    def bounded(losses: torch.Tensor) -> torch.Tensor:
        return (MOST_LOSS * torch.log1p(losses / MOST_LOSS)).sum()

    # On average, a wrong track's peaks must count against it, or a match would outlast its track.
    peaks = torch.tensor([len(alignment.time) for alignment in wrong])
    drift = softplus(8 * evidence[-len(wrong) :].sum(1) / peaks + 1).mean() * len(batch)
    return (
        bounded(softplus(EVEN_ODDS - true))
        + FALSE_WEIGHT * bounded(softplus(false - EVEN_ODDS))
        + 0.2 * bounded(softplus(elsewhere - true[[row for row, _ in rivals]]))
        + 0.15 * bounded(edge_loss(evidence[: len(positives)], positives))
        + 0.3 * drift
    ) / len(batch)


def train(examples: list[Example], epochs: int, seed: int) -> Network:
    """Fit a network, in batches of clips of about one length."""
    torch.manual_seed(seed)
    rng, network = np.random.default_rng(seed), Network()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    steps = len(examples) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 6e-3, total_steps=epochs * steps, pct_start=0.1
    )
    for epoch in range(epochs):
        order = sorted(examples, key=lambda example: example.frames * rng.uniform(1, 1.2))
        total = 0.0
        for step in rng.permutation(steps):
            loss = loss_of(network, order[step * BATCH : (step + 1) * BATCH])
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
            optimiser.step()
            schedule.step()
            total += loss.item()
        print(f"pass {epoch + 1}: loss {total / steps:.3f}", flush=True)
    return network


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("music", type=Path, help="a folder of tracks of 30 s or more")
    options.add_argument("speech", type=Path, help="a folder of recordings of speech")
    options.add_argument("--clips", type=int, default=12_000)
    options.add_argument("--passes", type=int, default=12)
    options.add_argument("--seed", type=int, default=0)
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        source = Examples(arguments.music, arguments.speech, Path(temporary), arguments.seed)
        drawn = [source.draw() for _ in range(arguments.clips)]
    np.save(WEIGHTS_PATH, train(drawn, arguments.passes, arguments.seed).flat_weights())
