tenants: [{name: acme}]
subscribers:
  - name: worker
    policy: {hnit: {use: sample}} # fault: did you mean "hint"?
    budgets: {acne: 100} # fault: did you mean "acme"?
phases:
  - name: baseline
    duration: 10s
    rate: 100
    set: {wroker.service: 1ms} # fault: did you mean "worker"?
expect:
  workr: {dropped: 0} # fault: did you mean "worker"?
  worker/comand: {dropped: 0} # fault: did you mean "command"?
