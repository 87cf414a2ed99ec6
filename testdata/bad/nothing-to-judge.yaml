subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10s, rate: 100}
slo:
  controlled_age_p99: 500ms # fault: no subscriber has role: slow
  recovery: {within: 10s} # fault: has nothing to judge
expect:
  worker/hint: {staleness: 1s} # fault: only a state class has staleness
