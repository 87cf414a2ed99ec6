description: The run ends while the buffer is full, and the members hold older events.
drain: 100ms
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    members: 2
    service: 10s
    consume: {prefetch: 20}
    buffer: {limit: 50, on_full: drop_oldest}
phases: [{name: overload, duration: 2s, rate: 100}]
