description: A crash outlasts the session, so the other member takes over.
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    members: 2
    service: 1ms
    consume: {kind: log, session: 6s}
    faults: [{at: 1s, crash: 9s, members: [1]}]
phases:
  - {name: before, duration: 2s, rate: 30}
  - {name: meanwhile, duration: 4s, rate: 30}
  - {name: after, duration: 7s, rate: 30}
expect: {worker: {age_max: 8s}}
