description: Twice what four members can do, and too little time to catch up.
drain: 1s
classes: [{name: job, kind: command}]
subscribers:
  - {name: worker, role: slow, members: 4, service: 40ms, consume: {prefetch: 5}}
phases: [{name: load, duration: 4s, rate: 200}]
expect: {worker: {pending: 50%}}
