subscribers:
  - {name: worker}
phases: # fault: no event would be published
  - {name: baseline, duration: 10s, rate: 0}
