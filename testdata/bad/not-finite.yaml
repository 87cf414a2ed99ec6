subscribers:
  - {name: worker}
phases:
  - {name: a, duration: 1s, rate: .nan} # fault: is not a rate
  - {name: b, duration: 1s, rate: Inf} # fault: is not a rate
  - {name: c, duration: 1s, rate: 1e999} # fault: is not a rate
  - {name: d, duration: 9999999999h, rate: 1} # fault: is not a duration
  - {name: e, duration: 1s, burst: 99999999999999999999} # fault: is past the limit
