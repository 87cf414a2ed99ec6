name: everything
description: Most of what a scenario can say, at once. It is not meant to pass.
classes:
  - {name: price, kind: state, share: 60, keys: 200, key_order: zipf, deletes: 5%}
  - {name: cursor, kind: hint, share: 25, keys: 50, key_order: uniform}
  - {name: order, kind: command, share: 15}
subscribers:
  - {name: screen, count: 2, service: 2ms, service_dist: exponential, workers: 4}
  - {name: archive, service: 20ms, batch: {size: 32, wait: 10ms}}
  - {name: phone, role: slow, service: 3ms, buffer: {limit: 50, on_full: drop_oldest}}
  - {name: socket, role: slow, service: 2ms, buffer: {limit: 100, on_full: disconnect, wait: 1ms, reconnect: 1s}}
  - name: billing
    role: slow
    service: 4ms
    service_dist: lognormal
    workers: 2
    fail: 10%
    retry: {attempts: 3, backoff: 20ms, ack_deadline: 25ms}
    policy:
      price: {use: coalesce}
      cursor: {use: reject, limit: 10}
      order: {use: durable, admit: publisher}
    faults:
      - {at: 3s, stall: 500ms}
      - {at: 6s, crash: 1s}
phases:
  - {name: opening, duration: 1s, trace: arrivals.csv}
  - {name: morning, duration: 3s, rate: 100, ramp_to: 900, arrivals: poisson}
  - {name: news, duration: 4s, rate: 800, burst: 500, oscillate: {low: 100, period: 1s}}
  - {name: upgrade, duration: 3s, rate: 400, set: {billing.workers: 4, billing.fail: 0, order.share: 40}}
