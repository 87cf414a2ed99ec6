name: full-disk
description: The store has room for half of the commands.
classes: [{name: command, kind: command}]
subscribers:
  - name: writer
    role: slow
    policy:
      command: {use: durable, limit: 100}
    faults: [{at: 0s, stall: 1s}]
phases: [{name: burst, duration: 1s, burst: 200}]
drain: 10m
