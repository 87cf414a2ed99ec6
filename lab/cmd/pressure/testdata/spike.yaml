# A hundred hints a second too many, for three seconds, so 300 must wait.
classes: [{name: hint, kind: hint}]
subscribers: [{name: slow, role: slow, service: 10ms}]
phases:
  - {name: spike, duration: 3s, rate: 200}
  - {name: quiet, duration: 5s, rate: 25}
