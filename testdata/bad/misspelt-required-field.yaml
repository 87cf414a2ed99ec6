subscribers:
  - {name: worker}
phases:
  - {name: baseline, duraton: 10s, rate: 100} # fault: did you mean "duration"?
