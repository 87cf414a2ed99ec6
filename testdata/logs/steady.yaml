description: Three members share six partitions, at less than half their capacity.
classes: [{name: job, kind: command}]
subscribers:
  - {name: worker, role: slow, members: 3, service: 40ms, consume: {kind: log, partitions: 6}}
phases: [{name: load, duration: 8s, rate: 30}]
expect: {worker: {age_max: 2s, duplicates: 0}}
