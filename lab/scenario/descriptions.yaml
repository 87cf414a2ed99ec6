Scenario:
  format: The version of this file format, which is 1.
  name: The run's name in its report.
  description: A sentence for the report.
  seed: Decides every random draw. Default 7007.
  window: The step of the time series and of controllers. Default 1s.
  payload: The size of each event's body, such as 4kB. Default 100B.
  topic: The topic of classes and subscribers that name none. Default events.
  publishers: How many publish at once. Each key has one. Default 1.
  guarantee: What the bus promises, and so what it is judged by.
  report: With brief, the report is one line and leaves out the checks of timing and memory.
  drain: How long to wait for queues after the last phase. Default 30s, or longer for slow handlers.
  bus_options: Buffer limits of a broker and its client.
  classes: The sorts of message. Default 80% dashboard, 15% hint and 5% command.
  tenants: The senders of the load, each with keys of its own.
  resources: Pools that handlers share, such as a database's connections.
  subscribers: Who consumes the events.
  phases: The load over time.
  slo: The limits of the standard checks.
  expect: Your own limits on the whole run, by SUBSCRIBER, SUBSCRIBER/CLASS or SUBSCRIBER/TENANT.
Guarantee:
  delivery: How many times an event may arrive. Default exactly_once, or at_least_once with consume or resend.
  order: Which events must keep their order. Default class; key for a log or several publishers; none for a queue.
BusOptions:
  pending_messages: How many events the client holds for one subscription.
  pending_bytes: How many bytes the client holds for one subscription.
  socket_buffer: The size of the kernel's receive buffer.
  server_pending_bytes: How many bytes an embedded server holds for one connection.
  write_deadline: How long an embedded server waits for a reader.
  qos: The MQTT level, which is 0, 1 or 2.
Class:
  name: What policies, traces and limits call it.
  kind: A newer state supersedes the older, a hint is worthless when late, and a command must be done or refused. Default the name.
  share: Its weight in the load. Give one to every class or to none.
  keys: How many keys. Default 2000 for state and 500 for hints; without any, each command has its own.
  key_name: What its keys start with. Default key.
  key_order: How each event's key is picked. Default cycle.
  deletes: The fraction of a state class's events that delete their key.
  topic: Where it is published, in place of the scenario's topic.
  payload: The size of its events, in place of the scenario's.
  body: A file with one real message to a line, used in turn as payloads.
  from: The subscriber that publishes one of these for each event that it completes.
  resend: Sends an event again if it is not completed in time.
  messages: The lines of a body, written in place.
  "on": With from, whether it follows each completion there, or each failure after the last attempt. Default completion.
  delay: With from, how long until it may be delivered.
Resend:
  timeout: How long a sender waits for an event to be completed.
  attempts: Sends of one event, the first included. Default 3.
  backoff: Multiplies the timeout after each attempt. Default 1.
  jitter: The fraction by which each timeout varies at random.
  budget: Keeps resends under this share of the first sends of the last 10 s.
Tenant:
  name: What budgets and limits call it.
  share: Its weight in the load. Give one to every tenant or to none.
Resource:
  name: What a subscriber's uses calls it.
  slots: How many handlings may use it at once.
  slowdown: Multiplies a handling's time, by how many slots are held when it takes its own. A straight line joins the points.
  rate: The most calls a second, with a burst of one second's worth.
  when_full: Whether a call past the rate or the slots is to wait, or to fail at once. Default wait.
Subscriber:
  name: What the report and limits call it.
  role: A healthy one must keep up in every phase. A slow one is judged by the controlled and recovery limits.
  count: Makes that many copies, each of which gets every event.
  service: The mean time of one handling, such as 2ms.
  service_dist: How handling times spread around their mean. Default fixed.
  workers: Handlings at once, in each member or copy. Default 1.
  batch: Handles several events in one service time.
  buffer: Bounds what waits for it in the transport. Default unbounded.
  policy: What its mailbox does with each class under pressure.
  controller: Decides when the policies apply. Without one they always do.
  budgets: The events a second admitted from each tenant.
  faults: Stalls, crashes, absences and poison events.
  fail: The fraction of handlings that return an error.
  retry: Tries a handling again when it fails or takes too long.
  bus_options: Overrides the scenario's, field by field.
  topics: What it subscribes to. Default the scenario's topic.
  members: How many share its events, as a work queue or a consumer group.
  consume: Leaves its backlog in the bus, where members take and acknowledge events.
  guarantee: Overrides the scenario's, field by field.
  service_of: The mean handling time of each class, in place of service.
  uses: A resource, of which each handling holds a slot.
  link: The delay and bandwidth of its connection.
  bound: The most that its mailbox holds, in any mode. Default unbounded.
  commands_first: Serve commands before other kinds in normal mode too.
  service_percentiles: The handler's time as two or more percentiles, in place of service.
  service_file: The handler's time as a Prometheus histogram or a CSV column of durations, in place of service.
  service_column: Which histogram or column of the service_file to use, by its name or labels.
  service_quantiles: What a service_file holds, written in place.
  rate_limit: The most handlings a second that all its members begin together.
  autoscale: Sets its members by its backlog, as Kubernetes does under KEDA.
  start_up: How long a member that is added takes to be of use.
  grace: How long a member that is told to stop has before it is killed. Default 30s for a deploy, the autoscaler or a program, and otherwise no limit.
Bound:
  bytes: The most bytes of payload, what is being handled or retried included.
  events: The most events, likewise.
  when_full: What becomes of an event that has no room. Default refuse.
Batch:
  size: The most events in one handling.
  wait: How long to wait for a batch to fill.
  per_event: Added to the service time for each event of the batch.
  partial: One event's failure spares the rest of its batch.
Buffer:
  limit: How many events may wait, apart from those being handled.
  on_full: What happens when it is full. Default drop_newest, or drop_oldest for a log.
  wait: Blocks the publisher this long before on_full applies.
  reconnect: How long a disconnect lasts. Default for ever.
Policy:
  use: What to do with the class under pressure. Default pass.
  always: Applies the policy in normal mode too.
  admit: Who writes a durable class to the store. Default subscriber.
  limit: Rejects events once this many of the class wait.
  order: Which coalesced key is served next. Default oldest.
  max_wait: With order busiest, a key that has waited this long goes first.
  keep_one_in: With sample, keeps one event in this many. Default 5.
  ttl: A hint older than this ends as stale.
Controller:
  kind: An adaptive one also waits until the load is below capacity before it leaves. Default hysteresis.
  enter: When to enter controlled mode. Default an age of 1s for 3 windows, or a queue of 10000.
  leave: When to leave it. Default an age under 300ms and a queue under 1000 for 5 windows.
Thresholds:
  age_p99: The 99th percentile of age in a window.
  windows: For how many windows in a row.
  queue: The events waiting.
Fault:
  at: When it begins, since the run's start.
  stall: Pauses handling for this long.
  crash: Wipes the subscriber's memory, and keeps it down for this long.
  layer: What a stall pauses. With a crash, connection cuts only a program's connections. Default handler.
  aim: For how long a program's crash looks for the moment at which it loses most.
  away: Unsubscribes cleanly for this long.
  poison: This many events, the first due from at, fail at every attempt.
  members: The members or copies that it befalls, counting from 1. Default all.
  deploy: A rolling update, which replaces every member.
Retry:
  attempts: Handlings of one event, the first included. Default 3.
  backoff: The wait before the next attempt.
  ack_deadline: A handling longer than this is tried again.
  mode: With in_place the worker waits too, and the backoff doubles. Default requeue.
  max_backoff: The longest that a backoff may be.
  jitter: The fraction by which each backoff varies at random.
Consume:
  kind: In a queue any member takes the next event. In a log each partition has one member. Default queue.
  prefetch: The most that a member holds. Default its workers, or 500 for a log.
  ack: Whether a member acknowledges after handling or before. Default after.
  attempts: Deliveries of one event before it is dead-lettered. Default no limit.
  ack_wait: In a queue, an event that is not acknowledged this long after delivery goes out again.
  nack_delay: In a queue, how long a refused event waits before it goes out again.
  max_unacked: In a queue, the most events that all members together may leave unacknowledged.
  partitions: How many a log has. Default one for each member.
  commit_every: How often a log's members commit. Default after each poll.
  poll_limit: In a log, a member that takes longer between polls loses its partitions. Default 5m.
  session: In a log, how long a crash goes unnoticed. Default 45s.
  rebalance: In a log, how long a partition stands still when it moves.
  eager: In a log, makes every partition stand still in a rebalance.
  fifo: A queue gives out one event of a key at a time, in order.
Link:
  delay: How long an event takes to cross it.
  bandwidth: What it carries, such as 125kB/s or 1Mbit/s.
Phase:
  name: What the report calls it.
  role: Its part in the checks. Default the name, if that is a role.
  duration: How long it lasts. Default the length of its trace or its rates.
  rate: Events a second, or a rate such as 300/min.
  control: With false, a controller watches but does not switch.
  arrivals: How events are spaced. Default even.
  burst: That many more events at the first instant.
  ramp_to: Moves the rate in a straight line to this.
  oscillate: Spends half of each period at the rate, and half at a lower one.
  trace: A CSV file with one row for each event.
  rates: A file of rates over time, in CSV or as a Prometheus range query's JSON.
  column: Which series of the rates to use, by its name or labels. With sum, all are added up.
  rates_are: Whether the values are per_second, or counts of the events in each step. Default per_second, but counts for CloudWatch.
  scale: Multiplies every rate of the series. Default 1.
  set: For this phase, another service, workers, members or fail of a subscriber, or share of a class, by path.
  expect: Your own limits on this phase, by SUBSCRIBER, SUBSCRIBER/CLASS or SUBSCRIBER/TENANT.
  recorded: The rows of a trace, written in place.
  series: Rates over time, written in place.
Oscillation:
  low: The rate in the second half of each period.
  period: The length of one cycle.
Arrival:
  at: When the event is due, since the phase's start.
  class: Its class. Default drawn by share.
  key: Its key. Default picked as usual.
Step:
  at: When the rate starts, since the phase's start.
  rate: Events a second until the next step. A last rate of 0 ends a phase that has no duration.
SLO:
  healthy_age_p99: Bounds each healthy subscriber's age in every phase after warm-up. Default 100ms, or three times what the scenario gives one event.
  settle: How much of a controlled phase passes before its limits apply. Default 15s.
  controlled_age_p99: Bounds a slow subscriber's age in a controlled phase. Default 500ms.
  controlled_staleness: Bounds the wait of its oldest unserved update there. Default 6s.
  recovery: What a slow subscriber must get back under in a recovery phase, and how soon.
  progress: How long work may stand still before the run is ended. Default 10s.
RecoverySLO:
  within: How soon. Default 15s.
  queue: The events waiting. Default 100.
  age_p99: The 99th percentile of age. Default 100ms.
Limits:
  age_p99: Bounds the 99th percentile of the time from when an event was due to the end of its handling.
  age_max: Bounds the longest such time.
  staleness: Bounds the wait of the oldest unserved update of state.
  queue_max: Bounds the events waiting.
  completed: At least this many are completed, as a count or a share such as 99%.
  failed: At most this many fail at their last attempt.
  replaced: At most this many are superseded by a newer value.
  sampled: At most this many are left out by sampling.
  stale: At most this many expire.
  rejected: At most this many are refused.
  dropped: At most this many are dropped.
  pending: At most this many still wait at the end.
  unaccounted: Tolerates this much silent loss, but never of commands.
  duplicates: At most this many deliveries are repeats.
  held_bytes: The most payload that one member may hold.
  over: Makes age_p99 hold in every span of this length.
Percentiles:
  min: The shortest time. Default half the lowest that is given.
  p50: The median.
  p75: The time within which 75% of the handlings end.
  p90: The time within which 90% end.
  p95: The time within which 95% end.
  p99: The time within which 99% end.
  p999: The time within which 99.9% end.
  max: The longest time. Default twice the highest that is given.
Quantile:
  share: A share of the handlings.
  within: The time within which they end.
Autoscale:
  min: The fewest members. Default 1. With 0 they are parked while there is no work.
  max: The most members.
  backlog_per_member: The backlog that one member should have, as KEDA's lagThreshold or queueLength.
  backlog: In place of that, the backlog that all should have together, as a target of type Value.
  period: The time between decisions. Default 15s.
  behavior: Limits how soon and how fast the members change, as in Kubernetes.
  allow_idle: Lets a log have more members than partitions, as KEDA's allowIdleConsumers does.
  polling_interval: With min 0, the time between looks for work. Default 30s.
  cooldown_period: With min 0, how long there must be no work before the members are parked. Default 5m.
  activation: With min 0, the largest backlog that counts as no work. Default 0.
Behavior:
  scale_up: The rules for adding members.
  scale_down: The rules for removing them.
ScalingRules:
  stabilization_window_seconds: For how long every proposal must have called for the change. Default 0 upwards and 300 downwards.
  select_policy: Whether the policy that allows most holds, or the one that allows least, or there is no change at all. Default max.
  policies: The changes that are allowed. Default 4 pods or 100 percent in 15 s upwards, and 100 percent downwards.
  tolerance: How far the backlog may be from its target and change nothing. Default 10%.
ScalingPolicy:
  type: Whether the value counts pods or percent.
  value: The largest change.
  period_seconds: The time in which that change may be made.
Deploy:
  surge: How many members there may be beyond those wanted, as a count or a share. Default 25%.
  unavailable: How many of those wanted need not be ready, as a count or a share. Default 25%.
