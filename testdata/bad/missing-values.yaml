classes:
  - {name: price, kind: state, share: 80}
  - {name: order, kind: command} # fault: order.share: is missing
  - {name: other, share: 5} # fault: other.kind: is missing
subscribers:
  - {service: 1ms} # fault: subscribers.1.name: is missing
  - name: worker
    service: # fault: has no value
    buffer: {on_full: block} # fault: worker.buffer.limit: is missing
    batch: {wait: 1ms} # fault: worker.batch.size: is missing
phases:
  - {name: a, rate: 100} # fault: a.duration: is missing
  - {name: b, duration: 1s} # fault: b.rate: is missing
