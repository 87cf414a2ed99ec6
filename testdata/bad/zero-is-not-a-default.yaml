window: 0s # error: window: cannot be zero
subscribers:
  - name: worker
    count: 0 # error: worker.count: cannot be zero
    workers: 0 # error: worker.workers: cannot be zero
phases:
  - {name: baseline, duration: 10s, rate: 100}
