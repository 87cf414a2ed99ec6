name: redelivered
description: The ack deadline is shorter than the work, so work in hand is delivered again.
classes: [{name: command, kind: command}]
subscribers:
  - {name: worker, role: slow, service: 40s, workers: 2, retry: {ack_deadline: 30s}}
phases: [{name: burst, duration: 1s, burst: 10}]
drain: 10m
