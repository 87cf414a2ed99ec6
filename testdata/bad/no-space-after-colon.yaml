subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10s, rate:100} # fault: put a space after the colon
