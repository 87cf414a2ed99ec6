classes:
  - {name: price, kind: state, share: 80}
  - {name: order, kind: command} # error: order.share: is missing
  - {name: other, share: 5} # error: other.kind: is missing
subscribers:
  - {service: 1ms} # error: subscribers.1.name: is missing
  - name: worker
    service: # error: has no value
    buffer: {on_full: block} # error: worker.buffer.limit: is missing
    batch: {wait: 1ms} # error: worker.batch.size: is missing
phases:
  - {name: a, rate: 100} # error: a.duration: is missing
  - {name: b, duration: 1s} # error: b.rate: is missing
