description: One member prefetches four long tasks before the other three arrive.
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    members: 4
    service: 1s
    consume: {prefetch: 4}
    faults: [{at: 0s, away: 500ms, members: [2, 3, 4]}]
phases: [{name: load, duration: 40ms, rate: 100}]
expect: {worker: {age_max: 2500ms}}
