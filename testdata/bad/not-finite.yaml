subscribers:
  - {name: worker}
phases:
  - {name: a, duration: 1s, rate: .nan} # error: is not a rate
  - {name: b, duration: 1s, rate: Inf} # error: is not a rate
  - {name: c, duration: 1s, rate: 1e999} # error: is not a rate
  - {name: d, duration: 9999999999h, rate: 1} # error: is not a duration
  - {name: e, duration: 1s, burst: 99999999999999999999} # error: is past the limit
