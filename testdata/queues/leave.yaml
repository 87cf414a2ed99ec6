description: A member leaves cleanly with its prefetch full, and each event has one attempt.
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    members: 2
    service: 40ms
    consume: {prefetch: 20, attempts: 1}
    faults: [{at: 1s, away: 1s, members: [1]}]
phases: [{name: overload, duration: 1500ms, rate: 100}]
