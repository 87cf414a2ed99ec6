name: hidden-pause
description: A closed-loop load generator would record this pause as one slow event.
classes: [{name: hint, kind: hint}]
subscribers:
  - {name: reader, role: slow, faults: [{at: 4s, stall: 1.4s}]}
phases: [{name: steady, duration: 10s, rate: 1000}]
drain: 10m
