subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10s, rate: -100} # error: baseline.rate: -100 is negative
