description: A member crashes between two commits.
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    service: 1ms
    consume: {kind: log, commit_every: 5s, session: 3s}
    faults: [{at: 8s, crash: 500ms}]
phases: [{name: load, duration: 13s, rate: 25}]
expect: {worker: {duplicates: 0}}
