subscribers:
  - {name: worker
  - {name: other} # fault: this is not valid YAML
phases:
  - {name: baseline, duration: 10s, rate: 100}
