subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10s, rate:100} # error: put a space after the colon
