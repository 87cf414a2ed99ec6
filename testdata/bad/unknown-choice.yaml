subscribers:
  - name: worker
    role: slwo # error: did you mean "slow"?
    buffer: {limit: 10, on_full: explode, reconnect: 1s} # error: use one of drop_newest, drop_oldest, reject, block, disconnect
phases:
  - {name: recovery, duration: 10s, rate: 100}
slo:
  recovery: {within: 5s}
