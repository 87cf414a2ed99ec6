bus_options: {qos: 3} # error: use 0, 1 or 2
classes:
  - {name: command, key_order: zipf} # error: means nothing for commands
  - {name: hint, deletes: 5%} # error: only a state class deletes keys
subscribers:
  - {name: a, buffer: {limit: 1, on_full: reject, reconnect: 1s}} # error: needs on_full: disconnect
  - {name: b, buffer: {limit: 1, on_full: block, wait: 1s}} # error: waits for ever
  - name: c
    faults:
      - {at: 1s} # error: does nothing
      - {at: 1s, stall: 1s, crash: 1s} # error: make it two faults
      - {at: 1s, away: 1s, layer: connection} # error: only a stall or a crash has a layer
      - {at: 3s, stall: 1s, aim: 6s} # error: only the crash of a member is aimed
      - {at: 1h, stall: 1s} # error: would never come
phases:
  - {name: p, duration: 1s, rate: 1, ramp_to: 2, oscillate: {low: 0, period: 1s}} # error: cannot go with ramp_to
  - {name: q, duration: 1s, rate: 1, set: {a.buffer.limit: 2}} # error: cannot change for one phase
  - {name: r, duration: 1s, rate: 1, set: {hint.share: 0, command.share: 0}} # error: leaves no class with a share
