description: A member crashes late in a poll of 200. The commits in between cover none of it.
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    service: 20ms
    consume: {kind: log, prefetch: 200, commit_every: 500ms, session: 2s}
    faults: [{at: 0s, away: 2s}, {at: 5500ms, crash: 500ms}]
phases: [{name: load, duration: 1s, rate: 200}, {name: quiet, duration: 5s, rate: 0}]
drain: 15s
expect: {worker: {duplicates: 0}}
