"""Drawing frames where there is no screen."""

import os
import sys
from ctypes.util import find_library
from typing import Any

import numpy as np

from rlrun.core.errors import InputError, explain_in_place, missing_extra
from rlrun.core.types import Array


def draw_without_screen(mujoco: bool = True) -> None:
    """Before the env's module is imported. The user's own choices stand."""
    # highway-env takes SDL's "dummy" driver as a request to draw nothing.
    os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if mujoco and sys.platform == "linux" and not any(map(os.environ.get, ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"))):
        # OSMesa first, since EGL can be installed with no driver behind it.
        for library in ("OSMesa", "EGL"):
            if find_library(library):
                os.environ["MUJOCO_GL"] = library.lower()
                break


def frame_rate_of(env: Any) -> float | None:
    return (getattr(env, "metadata", None) or {}).get("render_fps")


def frame_of(env: Any) -> Array:
    """A copy, since some envs draw every frame into one array."""
    try:
        return np.array(env.render())
    except Exception as error:
        if "pygame" in str(error) and "pygame" not in sys.modules:
            raise missing_extra("Drawing this env", "video") from error
        hint = (
            " Without a screen, MuJoCo needs OSMesa or EGL: apt install libosmesa6." if "mujoco" in sys.modules else ""
        )
        hint += " It draws with pyglet, which needs a display." if "pyglet" in sys.modules else ""
        raise InputError(f"The env cannot draw a frame. {explain_in_place(error)}{hint}") from error
