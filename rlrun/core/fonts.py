"""Finding installed fonts for the characters that Matplotlib's own font lacks."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from rlrun.core.errors import warn


@cache
def _installed() -> list[font_manager.FontEntry]:
    """Regular ones first. Matplotlib's list is as old as its cache, so it may lack one that was installed for this."""
    manager = font_manager.fontManager
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        # Such as a font of coloured bitmaps.
        with suppress(OSError, RuntimeError):
            manager.addfont(path)
    # The last resort has a box for every character.
    fonts = [font for font in manager.ttflist if not font.name.startswith("Last Resort")]
    return sorted(
        fonts, key=lambda font: (font.style != "normal", font.weight != 400, "Sans" not in font.name, font.name)
    )


def _lacking(characters: frozenset[str], path: str) -> frozenset[str]:
    with suppress(OSError, RuntimeError):
        font = FT2Font(path)
        return frozenset(one for one in characters if not font.get_char_index(ord(one)))
    return characters


@cache
def _families_for(characters: frozenset[str]) -> list[str]:
    left = _lacking(characters, font_manager.findfont(font_manager.FontProperties()))
    families = []
    for font in _installed() if left else []:
        if left and (still := _lacking(left, font.fname)) != left:
            families.append(font.name)
            left = still
    if left:
        warn(f"No installed font has {' '.join(sorted(left)[:10])}, so figures show boxes. Install one, such as Noto.")
    return families


def cover_texts(figure: Figure) -> bool:
    """Gives whether it took other fonts than the usual."""
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    characters = frozenset(one for text in texts for one in text.get_text() if one.isprintable() and not one.isascii())
    families = _families_for(characters) if characters else []
    for text in texts if families else []:
        text.set_fontfamily(["sans-serif", *families])
    return bool(families)
