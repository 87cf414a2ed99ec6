subscribers:
  - name: worker
    wokers: 4 # error: unknown field "wokers"; did you mean "workers"?
phases:
  - {name: baseline, duration: 10s, rate: 100}
