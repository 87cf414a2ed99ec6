# Members that keep up leave no backlog, so the autoscaler takes them away under full load.
# The backlog returns, new members need 45 s, and it overshoots to 30: round and round.
# The cure, at half the member-seconds: --set worker.autoscale.min=11
name: autoscale
description: Scaling on lag saws up and down, and costs twice what a higher minimum does. It fails.
classes:
  - {name: order, kind: command}
subscribers:
  - name: worker
    role: slow
    service: 100ms # 10 events a second for each member
    autoscale: {min: 3, max: 30, backlog_per_member: 50}
    start_up: 45s
phases:
  - {name: morning, duration: 127s, rate: 20}
  - {name: sale, duration: 15m, rate: 100}
  - {name: evening, duration: 473s, rate: 20}
expect:
  worker: {age_p99: 30s}
