subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10s, rate: 100}
slo:
  controlled_age_p99: 500ms # error: no subscriber has role: slow
  recovery: {within: 10s} # error: has nothing to judge
expect:
  worker/hint: {staleness: 1s} # error: only a state class has staleness
