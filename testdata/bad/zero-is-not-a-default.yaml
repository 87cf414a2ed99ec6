window: 0s # fault: window: cannot be zero
subscribers:
  - name: worker
    count: 0 # fault: worker.count: cannot be zero
    workers: 0 # fault: worker.workers: cannot be zero
phases:
  - {name: baseline, duration: 10s, rate: 100}
