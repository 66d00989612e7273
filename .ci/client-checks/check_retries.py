"""Checks that the example's channel retries the largest request, and a refused follower."""

import queue
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from terrain_api import connect, pb


def check_largest_request() -> None:
    """A stand-in server refuses the first attempt, as a busy one would."""
    attempts = []

    def sample_heights(request: bytes, context: Any) -> bytes:
        attempts.append(len(request))
        if len(attempts) == 1:
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "busy")
        return b""

    handler: Any = grpc.unary_unary_rpc_method_handler(sample_heights)
    service = grpc.method_handlers_generic_handler(
        "terrain.v1.TerrainService", {"SampleHeights": handler}
    )
    server = grpc.server(ThreadPoolExecutor(1), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    points = [0.5] * 250_000
    connect(f"127.0.0.1:{port}").SampleHeights(pb.SampleHeightsRequest(x=points, y=points))
    server.stop(None)
    assert len(attempts) == 2, attempts


def follow(address: str) -> Any:
    """Open a stream that stays open, and wait for its first tile."""
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    requests.put(pb.FollowViewersRequest(viewers=[pb.Viewer()], radius=1))
    replies = connect(address).FollowViewers(iter(requests.get, None))
    assert next(replies).HasField("tile")
    return replies


def check_refused_follower(program: str) -> None:
    """The only stream ends once the server has refused another."""
    options = ["--listen=127.0.0.1:0", "--max-streams=1", "--log=terrain=debug"]
    command = [program, "serve", "hills", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        log = iter(server.stderr)

        def until_logged(pattern: str) -> str:
            return next(found[0] for line in log if (found := re.search(pattern, line)))

        try:
            address = until_logged(r"(?<=listening on )\S+")
            first = follow(address)
            ender = threading.Thread(target=lambda: until_logged("overloaded") and first.cancel())
            ender.start()
            follow(address).cancel()
            ender.join()
        finally:
            server.kill()


if __name__ == "__main__":
    check_largest_request()
    check_refused_follower(sys.argv[1])
    print("Python: refused calls are retried")
