description: A slow handler takes the slots of a pool that a healthy one needs.
drain: 1s
classes: [{name: job, kind: command}]
resources: [{name: db, slots: 4}]
subscribers:
  - {name: healthy, workers: 4, service: 8ms, uses: db, consume: {prefetch: 50}}
  - {name: worker, role: slow, workers: 16, service: 80ms, uses: db, consume: {prefetch: 50}}
phases: [{name: load, duration: 5s, rate: 75}]
