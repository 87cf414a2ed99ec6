description: A member leaves an eager group while another is stuck in a poll. The third waits for that poll.
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    members: 3
    service: 1ms
    consume: {kind: log, eager: true}
    faults: [{at: 1s, stall: 6s, members: [1]}, {at: 2s, away: 1m, members: [2]}]
phases:
  - {name: before, duration: 3s, rate: 30}
  - {name: meanwhile, duration: 3s, rate: 30}
  - {name: after, duration: 4s, rate: 30}
expect: {worker: {age_max: 2s, duplicates: 0}}
