subscribers:
  - name: worker
    policy:
      command: {use: coalesce} # error: a command class must keep; use one of pass, reject, durable
      dashboard: {use: sample} # error: a state class must keep; use one of pass, coalesce, reject, durable
phases:
  - {name: baseline, duration: 10s, rate: 100}
