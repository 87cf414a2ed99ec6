description: A quarter of the events run out of attempts, behind a buffer that never has many waiting.
classes: [{name: job, kind: command}]
subscribers:
  - name: worker
    role: slow
    service: 1ms
    fail: 50%
    consume: {attempts: 2}
    buffer: {limit: 20, on_full: reject}
phases: [{name: load, duration: 4s, rate: 50}]
expect: {worker: {failed: 70}}
