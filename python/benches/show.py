"""Times `show` of a PyTorch tensor beside the way through the host, and watches memory while sizes change."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch

import vkcuda


def frames(window: vkcuda.Window, draw: Callable[[], object], count: int) -> tuple[float, float, float]:
    """Microseconds: a frame until all have been drawn, and the mean CPU time and median duration of `draw`."""
    loop, cpu, durations = iter(window), 0.0, []

    def run(count: int) -> float:
        nonlocal cpu
        start, cpu = time.perf_counter(), 0.0
        for _ in range(count):
            next(loop)
            cpu_start, call_start = time.thread_time(), time.perf_counter()
            draw()
            durations.append(time.perf_counter() - call_start)
            cpu += time.thread_time() - cpu_start
        window.device.synchronize()
        return time.perf_counter() - start

    run(8)
    window.read_pixels()
    # The frames that are still being presented at the end are made up for by those that are at the start.
    run(8)
    seconds = run(count)
    return 1e6 * seconds / count, 1e6 * cpu / count, 1e6 * statistics.median(durations)


def compare(tensor: torch.Tensor, count: int) -> None:
    _, height, width = tensor.shape
    window, small = vkcuda.Window(size=(width, height), offscreen=True), vkcuda.Window(size=(1280, 720), offscreen=True)

    def to_bytes() -> torch.Tensor:
        return (tensor.clamp(0, 1) * 255).to(torch.uint8).permute(1, 2, 0).contiguous()

    def time_copies(copy: Callable[[], object]) -> float:
        copy()
        start = time.perf_counter()
        for _ in range(few):
            copy()
        return 1e6 * (time.perf_counter() - start) / few

    few, pinned = max(count // 40, 2), torch.empty(height, width, 3, dtype=torch.uint8, pin_memory=tensor.is_cuda)
    print(f"3x{height}x{width} float32 on {window.device.name}, in microseconds")
    frame, cpu, call = frames(window, lambda: window.show(tensor), count)
    print(f"show, at full size: {frame:.0f} a frame; the call takes {cpu:.1f} of CPU time, and lasts {call:.1f}")
    print(f"show, in 1280x720: {frames(small, lambda: small.show(tensor), count)[0]:.0f} a frame")
    for name, copy in [("pageable", lambda: to_bytes().cpu()), ("pinned", lambda: pinned.copy_(to_bytes()))]:
        host = time_copies(copy)
        print(f"bytes to {name} host memory, with no window: {host:.0f}, which is {host / frame:.1f} times as long")


def soak(tensor: torch.Tensor, count: int, seconds: float) -> None:
    def megabytes() -> tuple[float, float]:
        window.read_pixels()
        free, total = torch.cuda.mem_get_info() if tensor.is_cuda else (0, 0)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6, 1), round((total - free) / 1e6, 1)

    window, start = vkcuda.Window(size=(320, 200), offscreen=True), time.monotonic()
    for frame in window:
        if frame.index % 500 == 0:
            step = frame.index // 500 % 7
            part = tensor[:, : 200 + 9 * step, : 300 + 11 * step]
            window.resize((320 + step, 200))
        window.show(part)
        is_last = frame.index == count or time.monotonic() - start > seconds
        if is_last or frame.index % (count // 5) == count // 20:
            host, device = megabytes()
            print(f"after {frame.index} frames of changing sizes: {host} MB on the host, {device} MB on the whole GPU")
        if is_last:
            window.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=[3840, 2160], metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--frames", type=int, default=2000, help="for each timing")
    parser.add_argument("--soak-frames", type=int, default=100_000, help="at least 20")
    parser.add_argument("--soak-seconds", type=float, default=60, help="ends the soak early")
    options = parser.parse_args()
    tensor = torch.rand(3, *options.size[::-1], device="cuda" if torch.cuda.is_available() else "cpu")
    compare(tensor, options.frames)
    soak(tensor, options.soak_frames, options.soak_seconds)


if __name__ == "__main__":
    main()
