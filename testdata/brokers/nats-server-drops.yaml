name: nats-server-drops
description: >-
  NATS drops on the server's side. The connection is not read until the
  embedded server has cut it off, so the client's own drop count stays 0.
payload: 10KiB
drain: 10m
bus_options: {server_pending_bytes: 1MiB, write_deadline: 1s}
classes:
  - {name: hint, kind: hint}
subscribers:
  - name: reader
    role: slow
    bus_options: {socket_buffer: 256KiB}
    faults: [{at: 1s, stall: 5s, layer: connection}]
phases:
  - {name: steady, duration: 8s, rate: 400}
