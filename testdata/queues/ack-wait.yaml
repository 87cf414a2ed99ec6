description: Prefetched events wait longer than ack_wait, and are given out again.
classes: [{name: job, kind: command}]
subscribers:
  - {name: worker, role: slow, service: 200ms, consume: {prefetch: 10, ack_wait: 1100ms}}
phases: [{name: load, duration: 100ms, rate: 100}]
expect: {worker: {pending: 0}}
