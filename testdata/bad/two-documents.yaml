subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10s, rate: 100}
---
name: another # fault: a second YAML document
