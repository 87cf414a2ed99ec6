# Two handlers share four database connections. The slow one has sixteen workers in line
# for them, so the quick one waits its turn behind all of those.
# The cure: --set reports.workers=3
name: shared-pool
description: A slow handler takes the slots of a pool that a healthy one needs. It fails.
classes:
  - {name: order, kind: command}
resources:
  - {name: db, slots: 4}
subscribers:
  - {name: checkout, workers: 4, service: 2ms, uses: db}
  - {name: reports, role: slow, workers: 16, service: 20ms, uses: db}
phases:
  - {name: load, role: overload, duration: 20s, rate: 300} # more than reports can do
  - {name: quiet, duration: 30s, rate: 30}
