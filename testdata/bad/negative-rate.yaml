subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10s, rate: -100} # fault: baseline.rate: -100 is negative
