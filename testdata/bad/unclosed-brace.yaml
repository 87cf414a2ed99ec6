subscribers:
  - {name: worker
  - {name: other} # error: this is not valid YAML
phases:
  - {name: baseline, duration: 10s, rate: 100}
