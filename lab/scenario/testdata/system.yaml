# Every field of work queues, topics and stages.
publishers: 2
guarantee: {order: key}
resources:
  - {name: db, slots: 8}
classes:
  - name: order
    kind: command
    keys: 5000
    topic: orders
    body: orders.jsonl
    resend: {timeout: 2s, attempts: 4, backoff: 2, jitter: 20%, budget: 10%}
  - {name: invoice, kind: command, from: billing, topic: invoices, payload: 4kB}
subscribers:
  - name: billing
    topics: [orders]
    members: 3
    service: 20ms
    uses: db
    consume: {kind: log, partitions: 6, prefetch: 100, commit_every: 5s, poll_limit: 1m, session: 10s, rebalance: 3s, eager: true}
    faults:
      - {at: 40s, crash: 10s, members: [2]}
      - {at: 70s, away: 5s, members: [1, 6]}
  - name: mailer
    topics: [invoices]
    members: 2
    service_of: {invoice: 5ms}
    guarantee: {delivery: at_least_once, order: none}
    link: {delay: 40ms, bandwidth: 125kB/s}
    retry: {mode: in_place, backoff: 10ms, max_backoff: 1s, jitter: 0.5}
    consume: {prefetch: 10, ack: before, attempts: 5, ack_wait: 30s, nack_delay: 1s, max_unacked: 15}
    faults: [{at: 1s, poison: 2}]
  - name: archive
    topics: [orders, invoices]
    bound: {bytes: 10MB, events: 1000, when_full: wait}
    commands_first: true
phases:
  - {name: baseline, duration: 60s, rate: 80}
  - {name: sale, duration: 60s, rate: 250, set: {billing.members: 6}}
