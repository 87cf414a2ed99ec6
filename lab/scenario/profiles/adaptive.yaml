# With few keys, coalescing makes the queue look healthy while the overload goes on,
# and a controller that trusts thresholds alone leaves and re-enters again and again.
# This one waits until the load is below capacity. To see the stability check fail:
#   --set slow.controller.kind=hysteresis
name: adaptive
description: Steady overload on 100 keys, under a controller that does not flap.
classes:
  - {name: dashboard, kind: state, keys: 100, key_name: device}
subscribers:
  - name: slow
    role: slow
    service: 1.087ms
    policy:
      dashboard: {use: coalesce}
    controller: {kind: adaptive}
phases:
  - {name: baseline, duration: 5s, rate: 500}
  - {name: controlled, duration: 60s, rate: 5000}
  - {name: recovery, duration: 20s, rate: 200}
