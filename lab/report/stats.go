package report

// Phase is what happened during one phase, or during the whole run.
type Phase struct {
	Name      string `json:"name"`
	Start     Millis `json:"start_ms"`
	End       Millis `json:"end_ms"` // earlier than planned if the run was cut short
	Planned   int64  `json:"planned"`
	Published int64  `json:"published"`         // of those planned, however late
	Refused   int64  `json:"refused,omitempty"` // of those published, the ones for which Publish returned an error

	PublisherLag     Dist   `json:"publisher_lag_ms"`     // from due to published
	OwnLateness      Dist   `json:"own_lateness_ms"`      // the delay that the lab itself caused, in publishing or on its own bus
	PublisherBlocked Millis `json:"publisher_blocked_ms"` // spent waiting on the bus

	// The figures above follow the events that were due in the phase, wherever in time that leads.
	// Sent stays between Start and End. The whole run has none, and nor has an older report.
	Sent *Sent `json:"sent,omitempty"`

	// HeapLive is the live heap after a collection at the end of a baseline or
	// recovery phase. It is zero where the heap is not the lab's alone to judge.
	HeapLive int64 `json:"heap_live_bytes,omitempty"`

	Subscribers map[string]Stats `json:"subscribers"`
}

// Sent is what the publishers did while a phase lasted, whenever its events were due.
type Sent struct {
	Classes map[string]int64 `json:"classes"`    // calls of Publish that began, by class
	Wait    Millis           `json:"wait_ms"`    // from due until then, on average
	Blocked Millis           `json:"blocked_ms"` // inside Publish, summed over publishers
}

// Stats are one subscriber's figures over a phase. An age or an outcome belongs
// to the phase in which it came about, except that a pending or unaccounted
// event belongs to the phase that published it. The whole run's ages include those
// that pending events had reached.
type Stats struct {
	Arrived      int64 `json:"arrived"`
	ArrivedAgain int64 `json:"arrived_again,omitempty"` // further copies, from a sender or an outside bus
	Started      int64 `json:"started"`
	Outcomes
	Deliveries      int64 `json:"deliveries,omitempty"` // handlings begun, repeats included
	Duplicates      int64 `json:"duplicates"`
	DurableAdmitted int64 `json:"durable_admitted"`
	Foreign         int64 `json:"foreign,omitempty"` // messages that were not events of this run
	StoreErrors     int64 `json:"store_errors,omitempty"`
	InFlight        int64 `json:"in_flight"` // arrived and not ended, at the end

	QueueEnd       int64    `json:"queue_end"`
	QueueMax       int64    `json:"queue_max"`
	QueueMean      float64  `json:"queue_mean"`
	QueueP99       int64    `json:"queue_p99"`       // as arrivals found it
	QueuePredicted *float64 `json:"queue_predicted"` // of QueueEnd; nil where arithmetic cannot say
	MailboxBytes   int64    `json:"mailbox_bytes"`   // at the end

	Busy         Millis   `json:"busy_ms"`       // summed over workers
	Standstill   Millis   `json:"standstill_ms"` // the longest that work stood still unexcused
	StalenessMax Millis   `json:"staleness_max_ms"`
	AgeStart     Dist     `json:"age_start_ms"`
	AgeEnd       Dist     `json:"age_end_ms"`
	Handler      Dist     `json:"handler_ms"`
	Settled      *Settled `json:"settled,omitempty"`

	// Unexcused is what healthy_isolation judges, where that is not all of AgeEnd. It leaves
	// out the events of a warm-up, and those whose own limit replaces the default one.
	Unexcused *Dist `json:"age_unexcused_ms,omitempty"`

	HeldSenders Millis `json:"held_senders_ms,omitempty"` // for how long it had no room for a sender that waited
	Blocked     Millis `json:"blocked_ms,omitempty"`      // for how long it waited to publish a stage's events
	SlotsHeld   Millis `json:"slots_held_ms,omitempty"`   // of the resource that it uses, summed over workers
	SlotsWaited Millis `json:"slots_waited_ms,omitempty"` // likewise
	SendersMax  int64  `json:"senders_max,omitempty"`     // the most calls of Deliver that waited at once, if several did

	Waits []Wait `json:"waits,omitempty"` // the one that did most harm first

	CallsRefused int64 `json:"calls_refused,omitempty"` // by the resource that it uses
	HeldBytes    int64 `json:"held_bytes,omitempty"`    // the most payload in one member, if an expectation limits that
	WorstSpan    *Span `json:"worst_span,omitempty"`    // if an expectation has over

	// A member counts from when it is asked for until it has gone. The whole run's seconds leave out the drain.
	MemberSeconds float64 `json:"member_seconds,omitempty"`
	MembersMax    int     `json:"members_max,omitempty"`

	MostDelivered *Repeated `json:"most_delivered,omitempty"` // in the whole run
	FirstPoison   uint64    `json:"first_poison,omitempty"`   // likewise: the ID of the first event that a fault made poison

	Classes    map[string]Part   `json:"classes"`
	Tenants    map[string]Part   `json:"tenants,omitempty"`
	Members    map[string]Member `json:"members,omitempty"`
	Partitions []Partition       `json:"partitions,omitempty"`
}

// Wait is one reason for which a subscriber's events waited. A backlog counts for the
// reasons that built it up, however long it then takes to work off.
type Wait struct {
	Kind    CauseKind `json:"kind"`
	Share   float64   `json:"share"`      // of the time waited, in which older events count for more
	Longest Millis    `json:"longest_ms"` // the most that it added to an age
	From    Millis    `json:"from_ms"`    // when it built up its backlog, which may be in an earlier phase
	Until   Millis    `json:"to_ms"`

	// The commonest key while members stood idle, and its share of a sample of the events.
	Key      string  `json:"key,omitempty"`
	KeyShare float64 `json:"key_share,omitempty"`
}

// Span is a part of a run, with the p99 of the ages of the events that ended in it.
type Span struct {
	From   Millis `json:"from_ms"`
	To     Millis `json:"to_ms"`
	AgeP99 Millis `json:"age_p99_ms"`
	Count  int64  `json:"count"`
}

// Member is the work of one of those that share a subscriber's events.
type Member struct {
	Completed int64  `json:"completed"`
	Busy      Millis `json:"busy"` // summed over its workers
	Idle      Millis `json:"idle"` // present and with nothing to do, while events waited elsewhere
}

// Partition is one partition of a log. Its lag is the events that were published to
// it and have not ended.
type Partition struct {
	LagEnd int64 `json:"lag_end"`
	LagMax int64 `json:"lag_max"`
}

// Settled covers a controlled phase from the end of its settling time.
type Settled struct {
	AgeEnd       Dist   `json:"age_end_ms"`
	QueueMax     int64  `json:"queue_max"`
	StalenessMax Millis `json:"staleness_max_ms"`
}

// Part is the share of a subscriber's figures that one class or tenant has.
type Part struct {
	Published int64 `json:"published"`
	Outcomes
	Asked
	Duplicates   int64  `json:"duplicates"`
	QueueMax     int64  `json:"queue_max"`                  // measured where AgeEnd is
	StalenessMax Millis `json:"staleness_max_ms,omitempty"` // of state
	AgeEnd       *Dist  `json:"age_end_ms,omitempty"`       // of every tenant, and of a class that an expectation names
	WorstSpan    *Span  `json:"worst_span,omitempty"`       // if an expectation has over
	Fate         *Fate  `json:"fate,omitempty"`             // in a phase that has expectations

	// BufferShare is how much of a buffer it took up when the buffer was full, from 0 to 1.
	BufferShare float64 `json:"buffer_share,omitempty"`
}

// Fate is what became of the events that a phase published, whenever they ended.
type Fate struct {
	Outcomes
	Asked
	AgeMax Millis `json:"age_max_ms"`
}

// Dist summarises a histogram.
type Dist struct {
	Count int64  `json:"count"`
	Mean  Millis `json:"mean"`
	P50   Millis `json:"p50"`
	P95   Millis `json:"p95"`
	P99   Millis `json:"p99"`
	Max   Millis `json:"max"`
}

// Window is one step of the time series. Windows start afresh with each phase,
// so a phase's last one may be short. Those of the final drain have no phase.
type Window struct {
	Start       Millis            `json:"start_ms"`
	End         Millis            `json:"end_ms"`
	Phase       string            `json:"phase"`
	Runtime     *Runtime          `json:"runtime,omitempty"`
	Subscribers map[string]Sample `json:"subscribers"`
}

// Sample is one subscriber's figures over a window. If no handling ended in it,
// the ages are that of the oldest event still waiting.
type Sample struct {
	Arrived        int64    `json:"arrived"`
	Completed      int64    `json:"completed"`
	Deliveries     int64    `json:"deliveries,omitempty"` // handlings begun, repeats included
	ArrivalRate    float64  `json:"arrival_rate"`
	CompletionRate float64  `json:"completion_rate"`
	Queue          int64    `json:"queue"` // at the end
	QueueMax       int64    `json:"queue_max,omitempty"`
	QueuePredicted *float64 `json:"queue_predicted,omitempty"`
	Overdue        int64    `json:"overdue,omitempty"`       // at the end of a recovery window: arrived, not ended, and past the target age
	Lag            int64    `json:"lag,omitempty"`           // of a log's worst partition, at the end
	Members        int      `json:"members,omitempty"`       // asked for and not gone, at the end
	MembersReady   int      `json:"members_ready,omitempty"` // of those, the ones that take work
	MailboxBytes   int64    `json:"mailbox_bytes"`
	Busy           Millis   `json:"busy_ms"`
	AgeP50         Millis   `json:"age_p50_ms"`
	AgeP99         Millis   `json:"age_p99_ms"`
	AgeMax         Millis   `json:"age_max_ms"`
	Staleness      Millis   `json:"staleness_ms"`
	Mode           Mode     `json:"mode"`
}

// Runtime is what the process used during a window on the real clock.
type Runtime struct {
	HeapBytes       int64  `json:"heap_bytes"`
	CPU             Millis `json:"cpu_ms"`
	GCCycles        int64  `json:"gc_cycles"`
	GCCPU           Millis `json:"gc_cpu_ms"`
	SchedLatencyP99 Millis `json:"sched_latency_p99_ms"`
	Goroutines      int64  `json:"goroutines"`
}
