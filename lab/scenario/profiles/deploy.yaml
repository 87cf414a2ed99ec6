# The members acknowledge a job when they receive it, and a job takes 20 s. A deploy gives
# each old member 10 s to finish, so it kills jobs that the queue will never deliver again.
# The cure: --set worker.grace=25s
name: deploy
description: A deploy kills members in the middle of jobs that they have acknowledged. It fails.
classes:
  - {name: job, kind: command}
subscribers:
  - name: worker
    role: slow
    members: 2
    workers: 5
    service: 20s
    consume: {ack: before}
    start_up: 5s
    grace: 10s
    faults: [{at: 1m, deploy: {}}]
phases:
  - {name: baseline, duration: 3m, rate: 0.3}
