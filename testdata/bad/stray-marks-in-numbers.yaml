subscribers:
  - name: worker
    service: 1 5ms # error: "1 5ms" is not a duration
    workers: 2 4 # error: "2 4" is not a whole number
phases:
  - name: baseline
    duration: 1m 30s
    rate: 5.000/s # error: could mark thousands or decimals
  - {name: grouped, duration: 1s, rate: 12 500}
  - {name: decimal, duration: 1s, rate: 1.125}
