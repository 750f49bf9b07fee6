"""LaTeX and fonts, checked by the programs that read them."""

import shutil
import subprocess
import warnings
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from rlrun.analysis.parts import Table
from rlrun.core import plotting
from rlrun.report import latex

HOSTILE = r"a_b & 5% $x$ #1 {\input{nothing}} ~^ [α]"


@given(st.text())
def test_no_special_character_of_a_label_is_left_bare(text):
    source = latex.escaped(text).replace(r"\textbackslash", "")
    for mark in "&%$#_":
        assert source.count(mark) == source.count(f"\\{mark}") == text.count(mark)
    assert not set("^~\n") & set(source)


def test_a_table_joins_a_mean_with_its_interval():
    row = {"setting": "a_b", "mean": 12345.6, "mean low": -1.5, "mean high": 2e-7, "seed 0": 1.0}
    source = latex.table_source(Table("scores", "", [row]))
    assert r"a\_b & $12{,}346\ (-1.5,\ 2\times10^{-7})$ \\" in source


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="LaTeX is not installed")
def test_the_report_compiles_and_its_labels_stay_text(rlrun_cli):
    rlrun_cli(f"""agent=td env=collision runs=2 steps=100 "label='{HOSTILE}'" hydra.run.dir=run""")
    rlrun_cli("report run")
    subprocess.run(["pdflatex", "-halt-on-error", "report.tex"], cwd="run/report", check=True, capture_output=True)
    text = subprocess.run(["pdftotext", "-raw", "run/report/report.pdf", "-"], capture_output=True, text=True).stdout
    assert "".join(HOSTILE.split()) in "".join(text.split())


def test_a_label_takes_any_installed_font_that_has_it():
    def has(path, letter):
        return path.endswith((".ttf", ".ttc", ".otf")) and FT2Font(path).get_char_index(ord(letter))

    # Matplotlib's own STIX has the last, which its usual font lacks.
    letters = [one for one in "学क" if any(has(path, one) for path in font_manager.findSystemFonts())] + ["⩽⨌ℊ"]
    figure = plotting.new_figure(4, 3)
    figure.subplots().set_title(" ".join(letters))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        plotting.save_figure(figure, Path("figure.png"))
    assert len(figure.axes[0].title.get_fontfamily()) > 1
