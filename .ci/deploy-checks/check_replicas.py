"""Runs three replicas behind deploy/haproxy.cfg on loopback, and checks what that promises."""

import http.client
import os
import queue
import random
import re
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from terrain_api import ROOT, connect, pb

TILES = [(x, y) for x in range(-12, 12) for y in range(-12, 12)]
"""More than one replica's cache holds, and less than the three hold together."""
CACHE_SIZE = "84MiB"
REGION_TILES = 2


def free_address() -> str:
    """Return a loopback address that nothing listens on."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def http_get(address: str, path: str) -> str:
    """Return a page, waiting up to ten seconds for its server."""
    for _ in range(200):
        try:
            with urllib.request.urlopen(f"http://{address}{path}", timeout=5) as reply:
                return str(reply.read().decode())
        except OSError:
            time.sleep(0.05)
    raise TimeoutError(address + path)


class Cluster:
    """The proxy and its replicas."""

    def __init__(self) -> None:
        self.front, *self.replicas = (free_address() for _ in range(4))
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def start_replica(self, address: str) -> None:
        """Start one as deploy/compose.yaml does, but with a small cache."""
        options = ["--cache-size", CACHE_SIZE, "--drain-delay", "2s", "--log", "error"]
        command = [sys.argv[1], "serve", "hills", "--listen", address, *options]
        self.processes[address] = subprocess.Popen(command)
        http_get(address, "/healthz")

    def start_proxy(self) -> None:
        """Start HAProxy on the shipped file."""
        names = {f"TERRAIN_REPLICA_{n + 1}": address for n, address in enumerate(self.replicas)}
        command = ["haproxy", "-q", "-f", str(ROOT / "deploy" / "haproxy.cfg")]
        environment = {**os.environ, **names, "TERRAIN_BIND": self.front}
        self.processes[self.front] = subprocess.Popen(command, env=environment)
        http_get(self.front, "/healthz")

    def count(self, metric: str) -> list[int]:
        """Return each replica's value of a counter."""
        pages = (http_get(address, "/metrics") for address in self.replicas)
        return [int(re.findall(rf"^terrain_{metric}_total (\d+)", page, re.M)[0]) for page in pages]


@contextmanager
def running() -> Iterator[Cluster]:
    """Run a fresh cluster."""
    cluster = Cluster()
    try:
        for address in cluster.replicas:
            cluster.start_replica(address)
        cluster.start_proxy()
        yield cluster
    finally:
        for process in cluster.processes.values():
            process.kill()
            process.wait()


def get_tile(client: Any, tile: tuple[int, int], routed: bool) -> bytes:
    """Return a packed tile's whole message."""
    x, y = tile
    layers = pb.Layers(height_encoding=pb.HEIGHT_ENCODING_PACKED)
    request = pb.GetTileRequest(key=pb.TileKey(x=x, y=y), layers=layers)
    region = [("terrain-region", f"{x // REGION_TILES},{y // REGION_TILES}")] if routed else []
    return bytes(client.GetTile(request, metadata=region, timeout=20).SerializeToString())


def hit_rate(routed: bool) -> float:
    """Return the share of random tiles that warm caches answer."""
    with running() as cluster:
        client, chance = connect(cluster.front), random.Random(1)
        totals = []
        for _ in range(2):
            for tile in chance.choices(TILES, k=2000):
                get_tile(client, tile, routed)
            totals.append(sum(cluster.count("cache_hits")))
        assert all(cluster.count("cache_misses")), "a replica got no calls"
        return (totals[1] - totals[0]) / 2000


def check_same_bytes(cluster: Cluster) -> None:
    """Every replica, and the proxy, gives the same tiles, alone or in a stream."""
    clients = [connect(address) for address in [cluster.front, *cluster.replicas]]
    for tile in TILES[::20]:
        assert len({get_tile(client, tile, routed=True) for client in clients}) == 1
    view = pb.FollowViewersRequest(viewers=[pb.Viewer()], radius=600, detail_radius=100)
    streams = [list(client.FollowViewers(iter([view]), timeout=20)) for client in clients]
    assert len(streams[0]) > 10
    assert all(stream == streams[0] for stream in streams)


def check_stream_status(cluster: Cluster) -> None:
    """A stream that fails while the client is still sending keeps its status through the proxy."""
    client = connect(cluster.front)
    for _ in range(30):
        requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        requests.put(pb.FollowViewersRequest(radius=1))
        replies = client.FollowViewers(iter(requests.get, None), timeout=20)
        assert next(replies).HasField("caught_up")
        requests.put(pb.FollowViewersRequest(radius=-1))
        assert replies.code().name == "INVALID_ARGUMENT", replies.code()
        requests.put(None)


def check_alerts(cluster: Cluster) -> None:
    """The alert rules name only metrics that a replica has, and the proxy hides them."""
    rules = (ROOT / "deploy" / "alerts.yaml").read_text(encoding="utf-8")
    page = http_get(cluster.replicas[0], "/metrics")
    # A family with no samples yet is not listed.
    for name in set(re.findall(r"terrain_\w+", rules)) - {"terrain_refusals_total"}:
        assert re.search(rf"^{name}\b", page, re.M), name
    proxy = http.client.HTTPConnection(cluster.front)
    proxy.request("GET", "/metrics")
    assert proxy.getresponse().status == 404


def check_failover(cluster: Cluster) -> int:
    """Kill one replica and restart another under load. A failed call raises."""
    done = False

    def load(seed: int) -> int:
        client, chance, calls = connect(cluster.front), random.Random(seed), 0
        while not done:
            get_tile(client, chance.choice(TILES), routed=seed % 2 == 0)
            calls += 1
        return calls

    killed, restarted, _ = cluster.replicas
    with ThreadPoolExecutor(8) as threads:
        counts = threads.map(load, range(8))
        try:
            time.sleep(1)
            cluster.processes[killed].kill()
            time.sleep(1)
            cluster.processes[restarted].terminate()
            assert cluster.processes[restarted].wait(timeout=30) == 0
            cluster.start_replica(restarted)
            time.sleep(4)
        finally:
            done = True
        calls = sum(counts)
    cluster.replicas = [restarted]
    assert all(cluster.count("cache_misses")), "the restarted replica got no calls"
    return calls


def main() -> None:
    """Takes the path of the terrain binary."""
    routed, round_robin = hit_rate(routed=True), hit_rate(routed=False)
    print(f"cache hits: {routed:.0%} by region, {round_robin:.0%} by round robin")
    assert routed > round_robin + 0.1
    with running() as cluster:
        check_same_bytes(cluster)
        check_stream_status(cluster)
        check_alerts(cluster)
        print(f"{check_failover(cluster)} calls through a kill and a restart, none failed")


if __name__ == "__main__":
    main()
