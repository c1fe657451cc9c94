import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.filterwarnings("ignore:Read ")
def test_the_examples_run_and_agree_with_the_model(monkeypatch):
    monkeypatch.chdir(ROOT)
    page, names = (ROOT / "docs" / "exporting.md").read_text("utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert names["labels"].tolist() == names["tree"].predict(names["X"]).tolist()
