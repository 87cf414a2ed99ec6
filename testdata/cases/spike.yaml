name: spike
description: A spike overflows a channel while its reader is stalled.
classes: [{name: hint, kind: hint}]
subscribers:
  - name: reader
    role: slow
    buffer: {limit: 256, on_full: drop_newest}
    faults: [{at: 0s, stall: 1s}]
phases: [{name: spike, duration: 2s, burst: 1000}]
drain: 10m
