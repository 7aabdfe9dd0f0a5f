"""A small streaming autoencoder, and the notes that it learns from."""

import numpy as np
import torch

RATE = 16000
BLOCK = 64


class Autoencoder(torch.nn.Module):
    """Squeezes each block of 64 samples into 24 numbers, and rebuilds it two blocks later."""

    def __init__(self, latents: int = 24):
        super().__init__()
        # earbench reads these two attributes, and calls `reset`.
        self.sample_rate = RATE
        self.block_size = BLOCK
        self.encoder = torch.nn.Conv1d(1, latents, 2 * BLOCK, stride=BLOCK, bias=False)
        self.decoder = torch.nn.ConvTranspose1d(latents, 1, 2 * BLOCK, stride=BLOCK, bias=False)
        self.register_buffer("last_input", torch.zeros(1, 1, BLOCK))
        self.register_buffer("overlap", torch.zeros(1, 1, 2 * BLOCK))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        size = self.block_size
        y = self.decoder(torch.tanh(self.encoder(torch.cat([self.last_input, x], dim=-1))))
        # A block cannot be played before all of it has been heard.
        y = torch.nn.functional.pad(y, (size, 0))
        y = torch.cat([y[..., : 2 * size] + self.overlap, y[..., 2 * size :]], dim=-1)
        self.last_input.copy_(x[..., -size:].detach())
        self.overlap.copy_(y[..., -2 * size :].detach())
        return y[..., : -2 * size]

    @torch.jit.export
    def reset(self) -> None:
        self.last_input.zero_()
        self.overlap.zero_()


def melody(rng, notes, seconds_each):
    """Return plucked notes of random pitch and loudness."""
    time = np.arange(round(seconds_each * RATE)) / RATE
    harmonics = np.arange(1, 9)[:, None]
    played = []
    for pitch in rng.uniform(48, 76, notes):
        phases = 2 * np.pi * 440 * 2 ** ((pitch - 69) / 12) * harmonics * time
        tone = (np.sin(phases) / harmonics**1.5).sum(axis=0)
        played.append(rng.uniform(0.15, 0.4) * np.exp(-5 * time) * tone)
    return np.concatenate(played).astype(np.float32)


def train(steps):
    """Return a model that has been learning to repeat melodies two blocks late."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    model = Autoencoder()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        x = torch.from_numpy(melody(rng, 16, 0.064)).view(1, 1, -1)
        model.reset()
        loss = torch.nn.functional.mse_loss(model(x)[..., 2 * BLOCK :], x[..., : -2 * BLOCK])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    model.reset()
    return model.eval()
