description: Small events wait behind a large one on a slow link.
classes:
  - {name: job, kind: command, share: 39}
  - {name: upload, kind: command, share: 1, payload: 250kB}
subscribers:
  - {name: worker, role: slow, service: 1ms, link: {bandwidth: 125kB/s}, consume: {prefetch: 50}}
phases: [{name: load, duration: 4s, rate: 10}]
expect: {worker/job: {age_max: 1s}}
