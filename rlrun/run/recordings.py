"""Writing an evaluation's video and its trace."""

from pathlib import Path
from typing import Any

import numpy as np

from rlrun.core.errors import InputError, import_extra
from rlrun.core.files import replacing
from rlrun.core.trainer import Recording


def check_targets(video: str | None, trace: str | None) -> None:
    """Before the episodes are played."""
    for key, path, suffixes in (("video", video, (".gif", ".mp4")), ("trace", trace, (".npz",))):
        if path and Path(path).suffix.lower() not in suffixes:
            raise InputError(f"{key}={Path(path).name} should end in {' or '.join(suffixes)}.")
    if video and video.lower().endswith(".mp4"):
        import_extra("imageio_ffmpeg", "Writing MP4", "video")


def write_video(path: Path, recording: Recording) -> None:
    frames = [frame for _, episode in sorted(recording.frames.items()) for frame in episode]
    if not frames or frames[0].ndim != 3:
        raise InputError("This env draws no rgb_array frames, so it cannot be filmed.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, durable=False) as partial:
        if path.suffix.lower() == ".gif":
            from PIL import Image

            # Browsers slow down frames of under 20 ms.
            duration = max(20, round(1000 / recording.frames_per_second))
            first, *rest = map(Image.fromarray, frames)
            first.save(partial, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
            return
        writer = import_extra("imageio_ffmpeg", "Writing MP4", "video").write_frames(
            str(partial),
            frames[0].shape[1::-1],
            fps=recording.frames_per_second,
            macro_block_size=2,
            output_params=["-f", "mp4"],
            ffmpeg_log_level="error",
        )
        writer.send(None)
        for frame in frames:
            writer.send(np.ascontiguousarray(frame))
        writer.close()


def trace_of(recording: Recording) -> dict[str, Any]:
    """A row for each step, episode after episode."""
    rows = [
        {"episode": episode, "step": step, **values}
        for episode, steps in sorted(recording.steps.items())
        for step, values in enumerate(steps)
    ]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def write_trace(path: Path, recording: Recording) -> None:
    arrays = trace_of(recording)
    # What the cell read is on the networks' own scales, which only `rlrun activity` can use.
    arrays.pop("inputs", None)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, durable=False) as partial, partial.open("wb") as file:
        np.savez_compressed(file, **arrays)
