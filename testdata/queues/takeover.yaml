description: One of two members crashes for 4 s with an event in hand.
drain: 1s
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    members: 2
    service: 1s
    consume: {ack: after}
    faults: [{at: 800ms, crash: 4s, members: [1]}]
phases: [{name: load, duration: 1s, rate: 2}, {name: quiet, duration: 5500ms, rate: 0}]
expect: {worker: {age_max: 4s}}
