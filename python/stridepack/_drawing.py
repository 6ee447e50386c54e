"""Draws the bytes that a type covers, for display in a notebook."""

from html import escape

from ._core import Datatype

_ROWS, _WIDTH, _ROW_HEIGHT, _HEADER = 16, 640, 14, 40
_MAX_SEGMENTS = 2000


def draw(datatype: Datatype) -> str:
    """An SVG map of memory in rows. The type's bytes are shaded from light to dark in their packed order."""
    segments = datatype.segments(limit=_MAX_SEGMENTS)
    shown = sum(length for _, length in segments)
    start = min((at for at, _ in segments), default=0)
    end = max((at + length for at, length in segments), default=0)
    if shown == datatype.size and datatype.extent > 0:
        start, end = min(start, datatype.lb), max(end, datatype.lb + datatype.extent)
    per_row = max(64, 1 << ((end - start - 1) // _ROWS).bit_length())
    scale = _WIDTH / per_row

    def bars(at: int, length: int, fill: str) -> str:
        first, last = at - start, at - start + length
        return "".join(
            f'<rect x="{max(first - row * per_row, 0) * scale:.2f}" y="{_HEADER + row * _ROW_HEIGHT}" '
            f'width="{max((min(last, (row + 1) * per_row) - max(first, row * per_row)) * scale, 0.5):.2f}" '
            f'height="{_ROW_HEIGHT - 2}" fill="{fill}"/>'
            for row in range(first // per_row, -(-last // per_row))
        )

    shapes = [bars(start, end - start, "#e4e4e4")]
    shapes += [bars(*each, f"hsl(210,70%,{65 - 40 * i / len(segments):.0f}%)") for i, each in enumerate(segments)]
    title = repr(datatype).removeprefix("Datatype('").removesuffix("')")
    part = "" if shown == datatype.size else f"; the first {len(segments)} pieces are shown"
    caption = f"{datatype.size} bytes of data, extent {datatype.extent}; {per_row} bytes a row from {start}{part}"
    height = _HEADER + -(-(end - start) // per_row) * _ROW_HEIGHT
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" font-family="monospace" '
        f'font-size="11"><title>{escape(title[:2000])}</title><rect width="100%" height="100%" fill="white"/>'
        f'<text y="13">{escape(title if len(title) <= 95 else title[:92] + "...")}</text>'
        f'<text y="30" fill="#555">{escape(caption)}</text>{"".join(shapes)}</svg>'
    )
