description: Two members join one that is falling behind.
classes: [{name: job, kind: command}]
subscribers:
  - {name: worker, role: slow, members: 1, service: 100ms, consume: {kind: log, partitions: 3, prefetch: 10, commit_every: 1s}}
phases:
  - {name: before, duration: 5s, rate: 45}
  - {name: joining, duration: 4s, rate: 45, set: {worker.members: 3}}
  - {name: meanwhile, duration: 4s, rate: 45, set: {worker.members: 3}}
drain: 15s
expect: {worker: {age_max: 18s, duplicates: 0}}
