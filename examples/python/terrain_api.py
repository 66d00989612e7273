"""The service's messages and stub, compiled from the proto file on import."""

import sys
from pathlib import Path
from typing import Any

import grpc

ROOT = Path(__file__).resolve().parents[2]

sys.path.append(str(ROOT / "proto"))
pb: Any
pb, _services = grpc.protos_and_services("terrain/v1/terrain.proto")


def connect(address: str) -> Any:
    """Return a stub that retries when a replica is busy or goes away."""
    retries = (ROOT / "deploy" / "service-config.json").read_text(encoding="utf-8")
    # gRPC retries only a request that fits this buffer, which is 256 KiB by default.
    options = [("grpc.service_config", retries), ("grpc.per_rpc_retry_buffer_size", 8 << 20)]
    channel = grpc.insecure_channel(address, options)
    return _services.TerrainServiceStub(channel)
