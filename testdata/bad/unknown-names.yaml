tenants: [{name: acme}]
subscribers:
  - name: worker
    policy: {hnit: {use: sample}} # error: did you mean "hint"?
    budgets: {acne: 100} # error: did you mean "acme"?
phases:
  - name: baseline
    duration: 10s
    rate: 100
    set: {wroker.service: 1ms} # error: did you mean "worker"?
expect:
  workr: {dropped: 0} # error: did you mean "worker"?
  worker/comand: {dropped: 0} # error: did you mean "command"?
