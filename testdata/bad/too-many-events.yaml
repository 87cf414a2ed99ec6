subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 1h, rate: 1_000_000} # error: 3,600,000,000 events in the run is past the limit
