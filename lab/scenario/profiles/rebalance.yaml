# After a burst a poll is full, and takes 10 s where poll_limit allows 6. The member
# loses its partitions, its commit is refused, and the next one polls the same events.
# The cure: --set consumer.consume.prefetch=100
name: rebalance
description: Full polls outlast poll_limit, so the group keeps rebalancing. It fails.
classes:
  - {name: order, kind: command, keys: 1000}
subscribers:
  - name: consumer
    role: slow
    members: 3
    service: 20ms # 150 events a second between them
    consume: {kind: log, partitions: 6, prefetch: 500, poll_limit: 6s, rebalance: 1s}
phases:
  - {name: baseline, duration: 10s, rate: 60}
  - {name: burst, role: overload, duration: 5s, rate: 60, burst: 2000}
  - {name: recovery, duration: 60s, rate: 60}
slo:
  recovery: {within: 30s, queue: 20, age_p99: 1s}
