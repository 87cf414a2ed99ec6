description: The run ends while the members hold events that have one attempt.
drain: 100ms
classes: [{name: job, kind: command}]
subscribers:
  - {name: worker, role: slow, members: 2, service: 40ms, consume: {prefetch: 20, attempts: 1}}
phases: [{name: overload, duration: 2s, rate: 150}]
expect: {worker: {pending: 250}}
