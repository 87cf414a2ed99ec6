description: Each of eight partitions keeps its newest 100 events, for a member that falls far behind.
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    service: 20ms
    consume: {kind: log, partitions: 8, prefetch: 20, commit_every: 1s}
    buffer: {limit: 100, on_full: drop_oldest}
phases: [{name: load, duration: 4s, rate: 300}]
drain: 30s
