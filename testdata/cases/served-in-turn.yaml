name: served-in-turn
description: For a bus that calls its subscribers in turn, and a first handler that never returns.
classes: [{name: hint, kind: hint}]
subscribers:
  - {name: first, role: slow}
  - {name: second}
phases: [{name: steady, duration: 1s, rate: 100}]
drain: 10m
