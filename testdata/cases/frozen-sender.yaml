name: frozen-sender
description: One stalled subscriber blocks the sender, and so its neighbour.
classes: [{name: hint, kind: hint}]
subscribers:
  - {name: neighbour, buffer: {limit: 10, on_full: block}}
  - name: stalled
    role: slow
    buffer: {limit: 10, on_full: block}
    faults: [{at: 2s, stall: 5s}]
phases: [{name: steady, duration: 10s, rate: 100}]
drain: 10m
