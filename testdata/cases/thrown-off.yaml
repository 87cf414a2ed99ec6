name: thrown-off
description: A prompt client is disconnected by a single burst.
classes: [{name: command, kind: command}]
subscribers:
  - {name: client, role: slow, service: 1ms, buffer: {limit: 100, on_full: disconnect}}
phases: [{name: burst, duration: 1s, burst: 200}]
drain: 10m
