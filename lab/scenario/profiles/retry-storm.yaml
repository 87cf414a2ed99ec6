# A stall of three seconds makes every request time out, so each is sent four times. The
# service can do 100 a second and now gets 280, long after the stall is over.
# The cure: --set request.resend.budget=10%
name: retry-storm
description: Resends keep an overload alive after its cause has gone. It fails.
classes:
  - {name: request, kind: command, resend: {timeout: 1s, attempts: 4}}
subscribers:
  - {name: service, role: slow, service: 10ms, faults: [{at: 10s, stall: 3s}]}
phases:
  - {name: baseline, duration: 10s, rate: 70}
  - {name: stall, role: overload, duration: 3s, rate: 70}
  - {name: recovery, duration: 60s, rate: 70}
slo:
  recovery: {within: 20s, queue: 10, age_p99: 500ms}
