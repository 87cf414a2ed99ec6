subscribers:
  - name: a
    policy:
      command: {ttl: 1s} # fault: only a hint may expire
      hint: {keep_one_in: 5} # fault: needs use: sample
      dashboard: {order: busiest} # fault: needs use: coalesce
  - name: b
    policy:
      command: {admit: publisher} # fault: needs use: durable
      dashboard: {use: coalesce, max_wait: 1s} # fault: order: busiest
    controller: {enter: {queue: 100}, leave: {queue: 200}} # fault: would flap
    budgets: {acme: 100} # fault: the scenario has no tenants
phases:
  - {name: baseline, duration: 10s, rate: 100}
