"""Draws a Julia set with PyTorch, straight into the viewer's buffers."""

import cmath
import contextlib
import itertools
import socket
import sys

import torch

from vkcuda.importer import Importer, PeerLost


def draw(pixels: torch.Tensor, seconds: float) -> None:
    """Fills `pixels`, a tensor of height x width x RGBA bytes."""
    height, width, _ = pixels.shape
    y = torch.linspace(-1.0, 1.0, height, device=pixels.device)
    x = torch.linspace(-width / height, width / height, width, device=pixels.device)
    z = x[None, :] + 1j * y[:, None]
    c = 0.7885 * cmath.exp(1j * (2.7 + 0.15 * seconds))
    glow = torch.zeros_like(z.real)
    for _ in range(48):
        z = z * z + c
        glow += torch.exp(-z.abs()).nan_to_num(0.0)
    for channel, start in enumerate([14.0, 8.0, 3.5]):
        pixels[..., channel] = 255 * (1 - torch.exp(-((glow / start) ** 2)))
    pixels[..., 3] = 255


def main() -> None:
    viewer = socket.socket(fileno=sys.stdin.fileno())
    with contextlib.suppress(PeerLost), Importer(viewer) as importer:
        width, height = map(int, importer.note.split())
        for frame in itertools.count():
            with importer.turn(frame % len(importer.tensors)) as (tensor,):
                draw(tensor.view(height, width, 4), frame / 60)


if __name__ == "__main__":
    main()
