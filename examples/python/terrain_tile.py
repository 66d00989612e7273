"""Decodes packed tiles and samples their surface, with the standard library alone."""

import math
import struct
from array import array
from collections.abc import Sequence

MAIN_DIAGONAL, ANTI_DIAGONAL, BILINEAR = 1, 2, 3


def decode_packed(data: bytes) -> Sequence[float]:
    """Return a packed tile's heights, row by row from the south."""
    version, size, first, step = struct.unpack_from("<HHid", data)
    if version != 1:
        raise ValueError(f"packed format {version} is not 1")
    cells = size - 1
    edge, across = math.ceil(2 * cells / 128), math.ceil(cells / 16)
    at = 16 + edge + across * math.ceil(cells / 8)
    modes = data[16:at]

    codes = [0] * (128 * len(modes))
    unfinished: list[int] = []
    for group, mode in enumerate(modes):
        if mode & 127:
            unfinished += range(128 * group, 128 * group + 128)
        for plane in range((mode & 127) - 1):
            for n in range(128):
                codes[128 * group + n] |= (data[at + n // 8] >> n % 8 & 1) << plane
            at += 16
    while unfinished:
        more = [s for n, s in enumerate(unfinished) if data[at + n // 8] >> n % 8 & 1]
        for slot in more:
            codes[slot] += 1 << ((modes[slot // 128] & 127) - 1)
        at, unfinished = at + math.ceil(len(unfinished) / 8), more

    diff, whole = [0] * (size * size), [first] * (size * size)
    for n in range(1, size * size):
        j, i = divmod(n, size)
        near = (diff[n - 1] if i > 1 else 0) + (diff[n - size] if j > 1 else 0)
        if j == 0:
            slot, guess = i - 1, whole[n - 1]
        elif i == 0:
            slot, guess = cells + j - 1, whole[n - size]
        else:
            block = edge + (j - 1) // 8 * across + (i - 1) // 16
            slot, near = 128 * block + (j - 1) % 8 * 16 + (i - 1) % 16, (near + 1) >> 1
            guess = whole[n - 1] + whole[n - size] - whole[n - size - 1]
        residual = (codes[slot] >> 1) ^ -(codes[slot] & 1)
        diff[n] = residual + (near if modes[slot // 128] & 128 else 0)
        whole[n] = guess + diff[n]
    return array("f", (steps * step for steps in whole))


class Ground:
    """The surface of a world, wherever its LOD 0 tile is at hand."""

    def __init__(self, tile_cells: int, spacing: float, surface: int) -> None:
        """Take these three from the server's World message."""
        self.tile_cells, self.spacing, self.surface = tile_cells, spacing, surface
        self.tiles: dict[tuple[int, int, int], Sequence[float]] = {}
        """Heights by x, y and LOD."""

    def height(self, x: float, y: float) -> float | None:
        """Return the ground's height, or None if its tile has not arrived."""
        x, y = x / self.spacing, y / self.spacing
        tile_x, i = divmod(math.floor(x), self.tile_cells)
        tile_y, j = divmod(math.floor(y), self.tile_cells)
        tile = self.tiles.get((tile_x, tile_y, 0))
        if tile is None:
            return None
        size = self.tile_cells + 1
        corners = [tile[j * size + i + offset] for offset in (0, 1, size, size + 1)]
        height = interpolate(self.surface, corners, x - math.floor(x), y - math.floor(y))
        return array("f", [height])[0]


def interpolate(surface: int, corners: Sequence[float], u: float, v: float) -> float:
    """Return the height at (u, v) in a cell. Keep this order to get the server's bits."""
    h00, h10, h01, h11 = corners
    if surface == BILINEAR:
        south, north = h00 + (h10 - h00) * u, h01 + (h11 - h01) * u
        return south + (north - south) * v
    if surface == ANTI_DIAGONAL:
        if u + v <= 1:
            return h00 + (h10 - h00) * u + (h01 - h00) * v
        return h11 + (h01 - h11) * (1 - u) + (h10 - h11) * (1 - v)
    if u >= v:
        return h00 + (h10 - h00) * u + (h11 - h10) * v
    return h00 + (h11 - h01) * u + (h01 - h00) * v
