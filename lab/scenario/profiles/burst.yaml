# A spike that needs no policy: the queue absorbs it, and spare capacity drains it.
name: burst
description: A five-second spike builds a queue, which drains once the load drops.
subscribers:
  - {name: healthy}
  - {name: slow, role: slow, service: 1ms} # 1,000 events a second
phases:
  - {name: baseline, duration: 5s, rate: 500}
  # 1,000 a second more than it can serve, so 5,000 wait at the end.
  - {name: burst, role: overload, duration: 5s, rate: 2000}
  # 800 a second to spare, so they are gone in a little over six seconds.
  - {name: recovery, duration: 15s, rate: 200}
slo:
  recovery: {within: 10s, queue: 100, age_p99: 100ms}
expect:
  slow: {queue_max: 5500, completed: 100%}
