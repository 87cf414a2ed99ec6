name: mosquitto-sheds
description: >-
  Mosquitto sheds in silence. With its default limits it keeps 20 events in
  flight and 1,000 queued, and acknowledges all 10,000 to the publisher.
drain: 10m
bus_options: {qos: 1}
classes:
  - {name: hint, kind: hint}
subscribers:
  - name: reader
    role: slow
    faults: [{at: 0s, stall: 8s}]
phases:
  - {name: steady, role: overload, duration: 5s, rate: 2000}
