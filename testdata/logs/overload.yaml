description: Two members are offered twice what they can handle.
classes: [{name: job, kind: command}]
subscribers:
  - {name: worker, role: slow, members: 2, service: 100ms, consume: {kind: log, prefetch: 10}}
phases: [{name: load, duration: 6s, rate: 40}]
drain: 10s
expect: {worker: {age_max: 2s}}
