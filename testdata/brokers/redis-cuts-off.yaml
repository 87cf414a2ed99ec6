name: redis-cuts-off
description: >-
  Redis cuts off a slow reader. Run it on a server with
  client-output-buffer-limit pubsub 1mb 0 0.
payload: 10KiB
drain: 10m
classes:
  - {name: hint, kind: hint}
subscribers:
  - name: reader
    role: slow
    faults: [{at: 1s, stall: 10s, layer: connection}]
phases:
  - {name: steady, duration: 14s, rate: 200}
