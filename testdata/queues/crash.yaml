description: A member crashes with the third event in hand.
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    service: 300ms
    consume: {ack: after}
    faults: [{at: 1150ms, crash: 1s}]
phases: [{name: load, duration: 4s, rate: 2}]
