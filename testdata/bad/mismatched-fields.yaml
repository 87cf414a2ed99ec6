bus_options: {qos: 3} # fault: use 0, 1 or 2
classes:
  - {name: command, key_order: zipf} # fault: means nothing for commands
  - {name: hint, deletes: 5%} # fault: only a state class deletes keys
subscribers:
  - {name: a, buffer: {limit: 1, on_full: reject, reconnect: 1s}} # fault: needs on_full: disconnect
  - {name: b, buffer: {limit: 1, on_full: block, wait: 1s}} # fault: waits for ever
  - name: c
    faults:
      - {at: 1s} # fault: does nothing
      - {at: 1s, stall: 1s, crash: 1s} # fault: make it two faults
      - {at: 1s, crash: 1s, layer: connection} # fault: only a stall has a layer
      - {at: 1h, stall: 1s} # fault: would never come
phases:
  - {name: p, duration: 1s, rate: 1, ramp_to: 2, oscillate: {low: 0, period: 1s}} # fault: cannot go with ramp_to
  - {name: q, duration: 1s, rate: 1, set: {a.buffer.limit: 2}} # fault: cannot change for one phase
  - {name: r, duration: 1s, rate: 1, set: {hint.share: 0, command.share: 0}} # fault: leaves no class with a share
