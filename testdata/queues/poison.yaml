description: One event fails at every attempt, and comes straight back.
drain: 1s
classes: [{name: job, kind: command}]
subscribers:
  - {name: worker, role: slow, service: 1ms, consume: {}, faults: [{at: 1s, poison: 1}]}
phases: [{name: load, duration: 3s, rate: 100}]
expect: {worker: {pending: 200}}
