"""Fits a small neural field to a picture with PyTorch, and shows it beside the picture as it learns."""

import argparse
import itertools
import math

import numpy as np
import torch

import vkcuda

FEATURES, WIDTH = 64, 128


def grid(side: int, device: str) -> torch.Tensor:
    """Side x side points from -1 to 1."""
    steps = torch.linspace(-1, 1, side, device=device)
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)


def flower(points: torch.Tensor) -> torch.Tensor:
    radius, angle = points.norm(dim=-1, keepdim=True), torch.atan2(points[..., 1:], points[..., :1])
    petals = 0.5 + 0.5 * torch.cos(9 * radius + points.new_tensor([0.0, 1.2, 2.6]))
    checks = (points * 4).floor().sum(-1, keepdim=True) % 2
    background = (0.5 + 0.5 * checks) * points.new_tensor([0.1, 0.2, 0.35])
    return torch.where(radius < 0.68 + 0.22 * torch.cos(7 * angle), petals, background)


def load(path: str, side: int) -> torch.Tensor:
    from PIL import Image, ImageOps

    return torch.from_numpy(np.array(ImageOps.fit(Image.open(path).convert("RGB"), (side, side)))) / 255


def new_field(device: str) -> torch.nn.Module:
    sizes = [2 * FEATURES, WIDTH, WIDTH, 3]
    layers = [layer for pair in itertools.pairwise(sizes) for layer in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    return torch.nn.Sequential(*layers[:-1], torch.nn.Sigmoid()).to(device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", help="a picture file, which needs Pillow; the default is a flower")
    parser.add_argument("--frames", type=int, help="stop after this many frames")
    parser.add_argument("--save", metavar="FILE.png", help="save the last frame, which needs --frames and Pillow")
    parser.add_argument("--offscreen", action="store_true", help="open no window")
    options = parser.parse_args()
    if (options.save or options.offscreen) and not options.frames:
        parser.error("--save and --offscreen need --frames")

    device, side = ("cuda", 512) if torch.cuda.is_available() else ("cpu", 128)
    points = grid(side, device)
    picture = load(options.picture, side).to(device) if options.picture else flower(points)
    phases = points @ (12 * torch.randn(2, FEATURES, device=device))
    features = torch.cat([phases.sin(), phases.cos()], -1)

    window = vkcuda.Window("neural field", size=(1024, 512), offscreen=options.offscreen)
    for frame in window:
        rate = frame.slider("learning rate", 1e-5, 1e-1, 5e-3, log=True)
        shows_error = frame.checkbox("show the error")
        if frame.button("start again") or frame.index == 0:
            field = new_field(device)
            optimiser = torch.optim.Adam(field.parameters())
        optimiser.param_groups[0]["lr"] = rate

        guess = field(features)
        loss = (guess - picture).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

        if shows_error:
            window.show((guess - picture).abs().mean(-1), range=(0, 0.25), colormap="magma")
        else:
            window.show(torch.cat([guess, picture], 1))
        # Reading a number waits for the GPU, so it is done only now and then.
        if frame.index % 20 == 0:
            quality = f"step {frame.index}: {-10 * math.log10(loss.item() + 1e-12):.1f} dB"
        frame.text(quality)

        is_last = frame.index + 1 == options.frames
        if is_last and options.save:
            from PIL import Image

            Image.fromarray(window.read_pixels()).save(options.save)
        if is_last or frame.pressed("escape"):
            window.close()


if __name__ == "__main__":
    main()
