classes: [{name: email, kind: command}]
subscribers:
  - {name: mailer, members: 4, service: 40ms, consume: {prefetch: 100, ack_wait: 2s}}
phases:
  - {name: quiet, duration: 5s, rate: 40}
  - {name: campaign, duration: 5s, rate: 160}
slo: {healthy_age_p99: 1s}
