description: A member leaves cleanly, and stays away.
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    members: 2
    service: 1ms
    consume: {kind: log}
    faults: [{at: 1s, away: 1m, members: [1]}]
phases:
  - {name: before, duration: 2s, rate: 30}
  - {name: meanwhile, duration: 4s, rate: 30}
  - {name: after, duration: 4s, rate: 30}
expect: {worker: {age_max: 2s, duplicates: 0}}
