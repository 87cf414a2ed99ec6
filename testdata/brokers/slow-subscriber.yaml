name: slow-subscriber
description: >-
  What a bus does, at its default limits, to a subscriber that stops for 12 s
  while 117 MiB comes its way.
payload: 10KiB
classes:
  - {name: hint, kind: hint}
subscribers:
  - {name: healthy}
  - name: handler
    role: slow
    faults: [{at: 2s, stall: 12s}]
  - name: connection
    role: slow
    faults: [{at: 2s, stall: 12s, layer: connection}]
phases:
  - {name: steady, duration: 20s, rate: 1000}
