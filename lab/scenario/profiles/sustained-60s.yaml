# The reference profile. One subscriber is offered five times what it can serve
# for a minute: thirty seconds unprotected, then thirty with its policies on.
name: sustained-60s
description: A minute at five times one subscriber's capacity, then control and recovery.
seed: 7007
window: 1s
payload: 100B

# Shares are weights. A class's kind decides what may be done to it.
classes:
  - {name: dashboard, kind: state, share: 80, keys: 2000, key_name: device}
  - {name: hint, kind: hint, share: 15, keys: 500, key_name: session}
  - {name: command, kind: command, share: 5}

subscribers:
  - {name: healthy_a}
  - {name: healthy_b, service: 1ms, workers: 16}
  - name: slow_c
    role: slow
    service: 1.087ms # 920 events a second
    # These apply while the controller is in controlled mode.
    policy:
      dashboard: {use: coalesce, order: busiest, max_wait: 10s}
      hint: {use: sample, keep_one_in: 5, ttl: 250ms}
      command: {use: durable}
    controller:
      kind: hysteresis
      enter: {age_p99: 1s, windows: 3, queue: 10000}
      leave: {age_p99: 300ms, windows: 5, queue: 1000}

# Under "control: false" the controller watches but does not switch.
phases:
  - {name: warmup, duration: 10s, rate: 400, control: false}
  - {name: baseline, duration: 20s, rate: 800, control: false}
  - {name: burst, duration: 5s, rate: 3000, control: false}
  - {name: drain, duration: 20s, rate: 200, control: false}
  - {name: overload, duration: 30s, rate: 5000, control: false}
  - {name: controlled, duration: 30s, rate: 5000}
  - {name: recovery, duration: 30s, rate: 200}

slo:
  healthy_age_p99: 100ms
  settle: 15s # the controlled limits hold from this far into the phase
  controlled_age_p99: 500ms
  controlled_staleness: 6s
  recovery: {within: 15s, queue: 100, age_p99: 100ms}
