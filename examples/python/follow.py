"""Follows a walking player, and works out the ground under them with no network call.

Start `terrain serve`, then `python follow.py [ADDRESS [WORLD]]`.
"""

import queue
import sys
from typing import Any

from terrain_api import connect, pb
from terrain_tile import Ground, decode_packed


def apply(ground: Ground, reply: Any) -> None:
    """Load or unload a tile."""
    if reply.HasField("tile"):
        key = reply.tile.key
        ground.tiles[key.x, key.y, key.lod] = decode_packed(reply.tile.heights)
    elif reply.HasField("unload"):
        del ground.tiles[reply.unload.x, reply.unload.y, reply.unload.lod]


def main(address: str = "127.0.0.1:50051", name: str = "") -> None:
    """Walk a line, then check the heights against the server's."""
    client, choice = connect(address), pb.WorldRef(name=name)
    world = client.GetWorld(pb.GetWorldRequest(world=choice)).world
    ground = Ground(world.tile_cells, world.spacing, world.surface)

    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    packed = pb.Layers(height_encoding=pb.HEIGHT_ENCODING_PACKED)
    requests.put(pb.FollowViewersRequest(world=choice, layers=packed, radius=300, detail_radius=60))
    replies = client.FollowViewers(iter(requests.get, None))

    xs = [-150 + 3.7 * tick for tick in range(100)]
    ys = [40 - 1.3 * tick for tick in range(100)]
    walked = []
    for x, y in zip(xs, ys, strict=True):
        requests.put(pb.FollowViewersRequest(viewers=[pb.Viewer(x=x, y=y)]))
        # A game would apply replies on a thread of their own, and never wait here.
        while (height := ground.height(x, y)) is None:
            apply(ground, next(replies))
        walked.append(height)
    requests.put(None)
    replies.cancel()

    truth = client.SampleHeights(pb.SampleHeightsRequest(world=choice, x=xs, y=ys)).heights
    worst = max(abs(ours - theirs) for ours, theirs in zip(walked, truth, strict=True))
    print(f"{len(walked)} ticks on {world.name}: at most {worst:.4f} m from SampleHeights")
    # Half a step, and the rounding of two floats.
    if worst > world.height_step / 2 + 1e-3:
        sys.exit("that is more than half a step")


if __name__ == "__main__":
    main(*sys.argv[1:])
