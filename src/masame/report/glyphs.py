"""The Japanese characters of one page as a small font, since a reader's machine may have none."""

import base64
import io
import unicodedata
from collections import Counter

from masame.plot.style import japanese_font_file

_MOST_GLYPHS = 1200


def embedded_font(text: str) -> str:
    """WOFF in base 64, or nothing where the text has no Japanese."""
    counts = Counter(text)
    wide = [c for c, _ in counts.most_common() if unicodedata.east_asian_width(c) in "WFH"]
    if not wide:
        return ""
    from fontTools import subset
    from fontTools.ttLib import TTFont

    cutter = subset.Subsetter(subset.Options(hinting=False, layout_features=[]))
    cutter.populate(text="".join(wide[:_MOST_GLYPHS]))
    with TTFont(japanese_font_file(), recalcTimestamp=False) as font, io.BytesIO() as file:
        cutter.subset(font)
        font.flavor = "woff"
        font.save(file)
        return base64.b64encode(file.getvalue()).decode()
