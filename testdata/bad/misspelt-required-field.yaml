subscribers:
  - {name: worker}
phases:
  - {name: baseline, duraton: 10s, rate: 100} # error: did you mean "duration"?
