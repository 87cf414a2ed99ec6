subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10, rate: 100} # error: "10" has no unit; write a duration such as 10s
