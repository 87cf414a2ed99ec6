subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10s, rate: 100}
---
name: another # error: a second YAML document
