subscribers:
  - {name: worker}
phases: # error: no event would be published
  - {name: baseline, duration: 10s, rate: 0}
