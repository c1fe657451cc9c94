import matplotlib
import matplotlib.pyplot as plt
import pytest
from matplotlib.text import Text

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def texts_of():
    """Draws the figure, and gives every text that shows."""

    def find(drawn):
        drawn.figure.canvas.draw()
        return [t for t in drawn.figure.findobj(Text) if t.get_visible() and t.get_text()]

    return find
