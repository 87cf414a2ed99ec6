subscribers:
  - {name: worker, role: slow}
phases:
  - {name: controlled, duration: 10s, rate: 100}
slo:
  settle: 10s # error: leaves nothing to judge of phase "controlled"
