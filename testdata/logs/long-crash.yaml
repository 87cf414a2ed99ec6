description: A crash outlasts the session, so the other members take over.
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    members: 3
    service: 1ms
    consume: {kind: log, session: 5s}
    faults: [{at: 1s, crash: 8s, members: [1]}]
phases:
  - {name: before, duration: 2s, rate: 60}
  - {name: meanwhile, duration: 3s, rate: 60}
  - {name: after, duration: 7s, rate: 60}
expect: {worker: {age_max: 7s}}
