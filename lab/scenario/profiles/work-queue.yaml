# Members prefetch more than they can do within ack_wait. The queue gives those jobs out
# again, the repeats take the members' time, and a short rush becomes a lasting backlog.
# The cure: --set worker.consume.prefetch=5
name: work-queue
description: A deep prefetch outlasts ack_wait, so jobs are done twice and come late. It fails.
classes:
  - {name: job, kind: command}
subscribers:
  - name: worker
    role: slow
    members: 4
    service: 100ms # 40 jobs a second between them
    consume: {prefetch: 100, ack_wait: 5s}
phases:
  - {name: baseline, duration: 10s, rate: 20}
  - {name: rush, role: overload, duration: 10s, rate: 80}
  - {name: recovery, duration: 60s, rate: 20}
slo:
  recovery: {within: 25s, queue: 10, age_p99: 1s}
expect:
  worker: {duplicates: 1%}
