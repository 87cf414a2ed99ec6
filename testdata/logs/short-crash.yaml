description: A member is back from a crash long before its session ends. Its joining holds up the group's commits.
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    members: 3
    service: 1ms
    consume: {kind: log, session: 8s}
    faults: [{at: 1s, crash: 1s, members: [1]}]
phases:
  - {name: before, duration: 3s, rate: 90}
  - {name: meanwhile, duration: 5s, rate: 90}
  - {name: after, duration: 4s, rate: 90}
expect: {worker: {age_max: 2s}}
