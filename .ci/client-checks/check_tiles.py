"""Checks the Python decoder against a server, and prints the same cases for the C# one."""

import json
import random
import re
import sys
from array import array
from typing import Any

from terrain_api import ROOT, connect, pb
from terrain_tile import Ground, decode_packed


def check_test_vector() -> None:
    """The specification's example decodes to the heights printed beside it."""
    page = (ROOT / "docs" / "encodings.md").read_text(encoding="utf-8")
    heights, data = re.findall(r"```text\n(.*?)```", page.split("### Test vector")[1], re.S)
    expected = [float(height) for height in heights.split()]
    assert list(decode_packed(bytes.fromhex(re.sub("#.*", "", data)))) == expected


def check_tile(client: Any, world: Any, x: int, y: int) -> list[tuple[float, float, float]]:
    """Return points in a tile, with heights on which the server and this client agree."""
    choice, side = pb.WorldRef(name=world.name), world.tile_cells * world.spacing

    def fetch(encoding: int) -> bytes:
        key, layers = pb.TileKey(x=x, y=y), pb.Layers(height_encoding=encoding)
        tile = client.GetTile(pb.GetTileRequest(world=choice, key=key, layers=layers)).tile
        return bytes(tile.heights)

    xs, ys = ([(index + random.random()) * side for _ in range(300)] for index in (x, y))
    truth = client.SampleHeights(pb.SampleHeightsRequest(world=choice, x=xs, y=ys)).heights
    points = list(zip(xs, ys, truth, strict=True))
    ground = Ground(world.tile_cells, world.spacing, world.surface)
    for heights, tolerance in [
        (array("f", fetch(pb.HEIGHT_ENCODING_F32)), 0),
        (decode_packed(fetch(pb.HEIGHT_ENCODING_PACKED)), world.height_step / 2 + 1e-4),
    ]:
        ground.tiles[x, y, 0] = heights
        for east, north, height in points:
            ours = ground.height(east, north)
            assert ours is not None
            assert abs(ours - height) <= tolerance, (world.name, east, north, ours, height)
    return points


def main(address: str) -> None:
    """Check tiles near and far in every world."""
    check_test_vector()
    random.seed(1)
    client = connect(address)
    cases = [
        {
            "url": f"http://{address}/v1/worlds/{world.name}",
            "cells": world.tile_cells,
            "spacing": world.spacing,
            "surface": world.surface,
            "step": world.height_step,
            "low": world.min_height,
            "high": world.max_height,
            "points": check_tile(client, world, x, y),
        }
        for world in client.ListWorlds(pb.ListWorldsRequest()).worlds
        for x, y in [(0, 0), (-1, -1), (3, -2), (-3_000_000, 2_000_000)]
    ]
    print(f"Python: {len(cases)} tiles agree with SampleHeights", file=sys.stderr)
    json.dump(cases, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
