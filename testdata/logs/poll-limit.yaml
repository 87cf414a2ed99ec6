description: A member stalls for longer than a poll may take, and loses its partition.
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    members: 2
    service: 1ms
    consume: {kind: log, poll_limit: 6s}
    faults: [{at: 1s, stall: 9s, members: [1]}]
phases:
  - {name: before, duration: 2s, rate: 30}
  - {name: meanwhile, duration: 4s, rate: 30}
  - {name: after, duration: 7s, rate: 30}
expect: {worker: {age_max: 8s}}
