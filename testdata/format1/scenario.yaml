# Every field of format 1. Later versions must read this file as it stands, so
# it is never edited.
format: 1
name: format 1
description: Every field that format 1 has.
seed: 42
window: 500ms
payload: 1KiB
topic: shop.events
report: full
drain: 1m
bus_options:
  pending_messages: 65536
  pending_bytes: 8MiB
  socket_buffer: 64KiB
  server_pending_bytes: 16MB
  write_deadline: 2s
  qos: 1
classes:
  - {name: price, kind: state, share: 70, keys: 50, key_name: product, key_order: zipf, deletes: 1%}
  - {name: typing, kind: hint, share: 20, keys: 10, key_name: chat, key_order: uniform}
  - {name: order, kind: command, share: 10}
tenants:
  - {name: acme, share: 3}
  - {name: globex, share: 1}
subscribers:
  - name: cache
    count: 2
    service: 2ms
    service_dist: exponential
    workers: 4
    batch: {size: 8, wait: 5ms}
    bus_options: {pending_messages: 1000}
  - name: search
    role: slow
    service: 2ms
    policy:
      price: {use: coalesce, order: busiest, max_wait: 5s}
      typing: {use: sample, keep_one_in: 4, ttl: 250ms}
      order: {use: durable, always: true, admit: publisher, limit: 5000}
    controller:
      kind: adaptive
      enter: {age_p99: 400ms, windows: 2, queue: 500}
      leave: {age_p99: 100ms, windows: 3, queue: 50}
    budgets: {acme: 900, globex: 300}
    fail: 1%
    retry: {attempts: 4, backoff: 10ms, ack_deadline: 30s}
  - name: audit
    role: slow
    buffer: {limit: 10000, on_full: disconnect, wait: 50ms, reconnect: 1s}
    faults:
      - {at: 500ms, stall: 100ms, layer: handler}
      - {at: 40s, crash: 100ms}
phases:
  - {name: warmup, duration: 1s, rate: 100, ramp_to: 200, control: false}
  - {name: baseline, duration: 2s, rate: 200, arrivals: poisson}
  - {name: replay, duration: 2s, burst: 120, trace: arrivals.csv}
  - {name: inline, duration: 1s, burst: 120, recorded: [{at: 100ms, class: price, key: sku-9}]}
  - {name: spike, role: overload, duration: 2s, rate: 1000, burst: 200, oscillate: {low: 600, period: 1s}}
  - name: controlled
    duration: 6s
    rate: 1000
    set: {search.service: 2.5ms, cache.workers: 8, search.fail: 0, typing.share: 30}
    expect:
      search/order: {rejected: 0}
  - {name: recovery, duration: 8s, rate: 100}
slo:
  healthy_age_p99: 200ms
  settle: 3s
  controlled_age_p99: 1s
  controlled_staleness: 8s
  recovery: {within: 6s, queue: 50, age_p99: 150ms}
  progress: 20s
expect:
  cache: {age_p99: 200ms, age_max: 1s, queue_max: 500, completed: 100%, pending: 0, duplicates: 0}
  search/price: {staleness: 10s, replaced: 90%, unaccounted: 1}
  search/globex: {failed: 5, sampled: 25%, stale: 25%, rejected: 10%, dropped: 0}
