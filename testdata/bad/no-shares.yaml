classes: # error: every share is zero
  - {name: hint, share: 0}
subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10s, rate: 100}
