"""Labels in the picture of a filled table."""

from io import BytesIO

import numpy as np
import pytest
from matplotlib import get_data_path
from matplotlib.font_manager import fontManager

from rankfill.plots.filling import plot_filling


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_labels_take_any_font_that_has_them_or_else_a_number(monkeypatch, kind):
    bundled = [font for font in fontManager.ttflist if font.fname.startswith(get_data_path())]
    monkeypatch.setattr(fontManager, "ttflist", bundled)
    # Of Matplotlib's own fonts, only STIX has circled letters, and none has Chinese.
    names, table = ["größe\tm", "温度", "Ⓐ"], np.eye(3)
    figure = plot_filling(table, table, str, names)
    figure.savefig(BytesIO(), format=kind, dpi=20)
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == [
        "größe m",
        "#2",
        "Ⓐ",
    ]
