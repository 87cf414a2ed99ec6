description: Two members are offered twice what they can handle.
classes: [{name: job, kind: command}]
subscribers:
  - {name: worker, role: slow, members: 2, service: 50ms, consume: {kind: log, prefetch: 20}}
phases: [{name: load, duration: 6s, rate: 80}]
drain: 10s
expect: {worker: {age_max: 2s}}
