payload: 10ms # fault: "10ms" is not a size
window: 5kB # fault: "5kB" is not a duration
subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10s, rate: 100kB} # fault: "100kB" is not a rate
