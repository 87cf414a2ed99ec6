description: Four members at 80% load, with random arrivals and service.
classes: [{name: job, kind: command}]
subscribers:
  - {name: worker, role: slow, members: 4, service: 50ms, service_dist: exponential, consume: {prefetch: 1}}
phases: [{name: load, duration: 5s, rate: 64, arrivals: poisson}]
