name: uncapped
description: Nothing is lost, and nothing caps the backlog.
classes: [{name: hint, kind: hint}]
subscribers: [{name: reader, role: slow, service: 10ms}]
phases: [{name: steady, duration: 10s, rate: 1000}]
expect:
  reader: {queue_max: 1000}
drain: 10m
