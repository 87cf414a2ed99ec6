subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10s, rate: 100}
expect:
  worker/command: {unaccounted: 1%} # error: a command may never be lost in silence
