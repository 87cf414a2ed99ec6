# The service takes its mailbox's settings from the subscriber below.
name: orders
classes:
  - {name: order, kind: command, share: 1, keys: 50, key_name: customer}
  - {name: stock, kind: state, share: 3, keys: 20, key_name: item}
subscribers:
  - name: orders
    role: slow
    service: 20ms # the warehouse's answer
    workers: 4
    policy:
      order: {use: durable, always: true, limit: 100}
      stock: {use: coalesce}
    retry: {attempts: 8, backoff: 50ms, max_backoff: 5s, jitter: 20%}
    bound: {bytes: 64MB}
phases:
  - {name: quiet, duration: 10s, rate: 100}
  - {name: sale, duration: 30s, rate: 500}
  - {name: after, duration: 10s, rate: 100}
expect:
  orders/order: {rejected: 0, age_p99: 1s}
  orders/stock: {staleness: 1s}
