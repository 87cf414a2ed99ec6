payload: 10ms # error: "10ms" is not a size
window: 5kB # error: "5kB" is not a duration
subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10s, rate: 100kB} # error: "100kB" is not a rate
