description: After a stall, the senders' resends keep the overload alive.
drain: 1s
classes: [{name: job, kind: command, resend: {timeout: 400ms, attempts: 4}}]
subscribers:
  - {name: worker, role: slow, service: 20ms, consume: {prefetch: 5}, faults: [{at: 1s, stall: 1s}]}
phases: [{name: load, duration: 8s, rate: 30}]
expect: {worker: {pending: 100%}}
