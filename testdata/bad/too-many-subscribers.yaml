subscribers:
  - {name: worker, count: 1_000_000} # error: 1,000,000 subscribers is past the limit of 10,000
phases:
  - {name: baseline, duration: 10s, rate: 100}
