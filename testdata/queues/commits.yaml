description: A member of a log crashes between two commits.
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    service: 1ms
    consume: {kind: log, commit_every: 2s, session: 1s}
    faults: [{at: 3s, crash: 500ms}]
phases: [{name: load, duration: 5s, rate: 100}]
