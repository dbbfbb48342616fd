"""Goodput against offered load, as an SVG."""

from html import escape

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 680, 340, 56, 150, 44, 48
_STYLES = ('stroke="#2563eb"', 'stroke="#b45309" stroke-dasharray="6 4"')


def goodput_chart(resource_id: str, lines: dict[str, list[tuple[float, float]]]) -> str:
    """Each line is a list of (load, goodput)."""
    loads = sorted({load for points in lines.values() for load, _ in points})

    def x(load: float) -> float:
        return round(_LEFT + load / loads[-1] * (_WIDTH - _LEFT - _RIGHT), 1)

    def y(goodput: float) -> float:
        return round(_HEIGHT - _BOTTOM - goodput * (_HEIGHT - _TOP - _BOTTOM), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" '
        'font-size="13"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="{_LEFT}" y="24" font-weight="bold">Goodput of {escape(resource_id)}</text>',
        f'<text x="{x(loads[-1] / 2)}" y="{_HEIGHT - 8}" text-anchor="middle">Offered load</text>',
    ]
    for share in (0, 0.25, 0.5, 0.75, 1):
        parts.append(f'<path d="M{_LEFT} {y(share)}H{x(loads[-1])}" stroke="#ddd"/>')
        parts.append(f'<text x="{_LEFT - 8}" y="{y(share) + 4}" text-anchor="end">{share:.0%}</text>')
    parts += [f'<text x="{x(each)}" y="{y(0) + 18}" text-anchor="middle">{each:g}×</text>' for each in loads]
    for (name, points), style in zip(lines.items(), _STYLES, strict=False):
        path = " ".join(f"{x(load)},{y(goodput)}" for load, goodput in sorted(points))
        parts.append(f'<polyline points="{path}" fill="none" stroke-width="2.5" {style}/>')
        parts.append(f'<text x="{x(loads[-1]) + 8}" y="{y(max(points)[1]) + 4}">{escape(name)}</text>')
    return "\n".join([*parts, "</svg>\n"])
