subscribers:
  - name: a
    policy:
      command: {ttl: 1s} # error: only a hint may expire
      hint: {keep_one_in: 5} # error: needs use: sample
      dashboard: {order: busiest} # error: needs use: coalesce
  - name: b
    policy:
      command: {admit: publisher} # error: needs use: durable
      dashboard: {use: coalesce, max_wait: 1s} # error: order: busiest
    controller: {enter: {queue: 100}, leave: {queue: 200}} # error: would flap
    budgets: {acme: 100} # error: the scenario has no tenants
phases:
  - {name: baseline, duration: 10s, rate: 100}
