# Three replicas behind HAProxy: docker compose --file deploy/compose.yaml up --build
name: terrain

x-replica: &replica
  build: ..
  command: [serve]
  environment:
    # Long enough for the proxy's health check to notice before the replica stops listening.
    TERRAIN_DRAIN_DELAY: 2s
  # The server sizes its threads and its cache to these.
  cpus: 2
  mem_limit: 1g
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 25s

services:
  replica1: *replica
  replica2: *replica
  replica3: *replica
  proxy:
    image: docker.io/library/haproxy:3.2-alpine
    depends_on: [replica1, replica2, replica3]
    environment:
      TERRAIN_BIND: ":50051"
      TERRAIN_REPLICA_1: replica1:50051
      TERRAIN_REPLICA_2: replica2:50051
      TERRAIN_REPLICA_3: replica3:50051
    # Loopback only, until you have set up tokens and TLS.
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    restart: unless-stopped
