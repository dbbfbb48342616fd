import re
from itertools import combinations
from random import Random

import pytest

from apps.console.pages.ops.layout import BOX_HEIGHT, BOX_WIDTH, lay_out


@pytest.mark.parametrize("seed", range(5))
def test_no_box_covers_another_or_lies_under_an_arrow(seed):
    random = Random(seed)
    graph = {f"n{n}": [f"n{m}" for m in range(n) if random.random() < 0.15] for n in range(30)}
    layout = lay_out(graph)
    for (x, y), (other_x, other_y) in combinations(layout.corners.values(), 2):
        assert abs(x - other_x) >= BOX_WIDTH or abs(y - other_y) >= BOX_HEIGHT
    assert all(
        x + BOX_WIDTH < layout.width and 0 < y < layout.height - BOX_HEIGHT
        for x, y in layout.corners.values()
    )
    crossings = [
        (int(x), int(y)) for path in layout.arrows.values() for x, y in re.findall(r"L(\d+) (\d+)", path)
    ]
    assert crossings
    for right, height in crossings:
        assert not any(
            x + BOX_WIDTH == right and y <= height <= y + BOX_HEIGHT for x, y in layout.corners.values()
        )
    assert all(layout.corners[node][0] < layout.corners[target][0] for node, target in layout.arrows)
