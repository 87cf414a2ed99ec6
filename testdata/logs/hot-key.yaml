description: Every event has one key, so one of four members has all the work.
classes: [{name: job, kind: command, keys: 1}]
subscribers:
  - {name: worker, role: slow, members: 4, service: 80ms, consume: {kind: log}}
phases: [{name: load, duration: 5s, rate: 25}]
drain: 10s
expect: {worker: {age_p99: 1s}}
