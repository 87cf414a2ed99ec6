# Three tenants are each promised 300 events a second, and one sends ten times that.
# It may borrow what the others leave unused, and the rest of its load is rejected.
name: tenants
description: One tenant sends ten times its share, and budgets protect the others.
classes:
  - {name: order, kind: command}
tenants:
  - {name: acme, share: 250}
  - {name: globex, share: 150}
  - {name: noisy, share: 3000}
subscribers:
  - name: shared
    role: slow
    service: 1ms # 1,000 events a second
    budgets: {acme: 300, globex: 300, noisy: 300}
phases:
  - {name: overload, duration: 20s, rate: 3400}
expect:
  shared/acme: {completed: 100%, age_p99: 500ms}
  shared/globex: {completed: 100%, age_p99: 500ms}
