package report

// Outcome is how an event ended for one subscriber.
type Outcome string

const (
	Completed   Outcome = "completed"
	Failed      Outcome = "failed"
	Replaced    Outcome = "replaced"
	Sampled     Outcome = "sampled"
	Stale       Outcome = "stale"
	Rejected    Outcome = "rejected"
	Dropped     Outcome = "dropped"     // a buffer, a crash or a bus declared it lost
	Pending     Outcome = "pending"     // found in a mailbox, a store or a handler at the end
	Unaccounted Outcome = "unaccounted" // none of the above
)

// Outcomes counts events by how they ended.
type Outcomes struct {
	Completed   int64 `json:"completed"`
	Failed      int64 `json:"failed"`
	Replaced    int64 `json:"replaced"`
	Sampled     int64 `json:"sampled"`
	Stale       int64 `json:"stale"`
	Rejected    int64 `json:"rejected"`
	Dropped     int64 `json:"dropped"`
	Pending     int64 `json:"pending"`
	Unaccounted int64 `json:"unaccounted"`
}

// Asked counts the events that went undone because the scenario asked for that.
type Asked struct {
	Poisoned int64 `json:"poisoned,omitempty"` // of Failed, those that a fault made poison
	Declined int64 `json:"declined,omitempty"` // of Rejected, those that a policy, a bound or a budget refused
}

// Account is one row of the conservation table: its outcomes add up to Published.
type Account struct {
	Subscriber string `json:"subscriber"`
	Class      string `json:"class"`
	Published  int64  `json:"published"` // that the subscriber was owed
	Outcomes
	Asked
	Deliveries      int64 `json:"deliveries,omitempty"` // handlings begun, repeats included
	Duplicates      int64 `json:"duplicates"`           // repeat deliveries, Redeliveries included
	Redeliveries    int64 `json:"redeliveries"`         // after an ack deadline, or from the store after a crash
	DurableAdmitted int64 `json:"durable_admitted"`
	MemoryOnly      int64 `json:"memory_only"`    // accepted commands that no store ever held
	PendingStored   int64 `json:"pending_stored"` // of Pending, those read back from the store

	PendingInQueue  int64 `json:"pending_in_queue,omitempty"` // of Pending, those that a queue or a log still holds
	PendingInferred int64 `json:"pending_inferred,omitempty"` // of Pending, those that a bus had yet to come to
	Effects         int64 `json:"effects,omitempty"`          // that the handler reported
}

// Repeated is an event that was delivered again and again before it ended.
type Repeated struct {
	ID         uint64 `json:"id"`
	Deliveries int64  `json:"deliveries"`
}

// Loss names the events of one class that failed, or were sampled, stale, rejected,
// dropped, pending or unaccounted, for one cause.
type Loss struct {
	Subscriber string  `json:"subscriber"`
	Class      string  `json:"class"`
	Outcome    Outcome `json:"outcome"`
	Cause      string  `json:"cause,omitempty"`
	Count      int64   `json:"count"`
	IDs        []Range `json:"ids"`     // the first few runs of them
	From       Millis  `json:"from_ms"` // when they were lost; if nobody saw that, when they were due
	Until      Millis  `json:"until_ms"`
}

// Range is a run of consecutive event IDs.
type Range struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

// Declaration sets what a bus said that it withheld from a subscriber beside
// what the ledger saw.
type Declaration struct {
	Subscriber string `json:"subscriber"`
	ByID       int64  `json:"by_id"`
	ByCount    int64  `json:"by_count"`
	Observed   int64  `json:"observed"` // published and never delivered
}

// Breach is a kind of wrongdoing that the counts alone do not show.
type Breach string

const (
	Misplaced      Breach = "misplaced"       // at a phase boundary, arrived but neither ended nor held
	NotStored      Breach = "not_stored"      // the store acknowledged it and did not have it
	LostFinalValue Breach = "lost_final"      // a key's last accepted value failed, or was not the last to take effect
	OutOfOrder     Breach = "out_of_order"    // handed over after a later one of its key or command class
	RepeatedEffect Breach = "repeated_effect" // took effect twice
	Contradicted   Breach = "contradicted"    // declared lost, and also delivered or declared again
	Corrupted      Breach = "corrupted"       // delivered with another envelope or payload than was published

	NotOwed         Breach = "not_owed"         // delivered to a subscriber of another topic, or one that had left
	SharedPartition Breach = "shared_partition" // delivered while another member had its partition
	DoubleEffect    Breach = "double_effect"    // the handler said twice that it took effect
)

// Violation is one kind of breach in one class at one subscriber.
type Violation struct {
	Subscriber string  `json:"subscriber"`
	Class      string  `json:"class"`
	Breach     Breach  `json:"breach"`
	Count      int64   `json:"count"`
	IDs        []Range `json:"ids"`
	From       Millis  `json:"from_ms"`
	FirstKey   string  `json:"first_key"`
}

// Stuck describes one party to a run that ended for lack of progress.
type Stuck struct {
	Who         string  `json:"who"`               // a subscriber's name, "publisher" or "the bus"
	Outside     bool    `json:"outside,omitempty"` // it is no subscriber, even if one has that name
	Doing       string  `json:"doing"`             // such as "in its handler"
	Since       Millis  `json:"since_ms"`
	Waiting     bool    `json:"waiting,omitempty"` // not at fault: it is owed events that do not come
	Outstanding []Range `json:"outstanding"`       // the first few runs
}

// Mode is the state of a mailbox's controller.
type Mode string

const (
	Normal     Mode = "normal"
	Controlled Mode = "controlled"
)

// Transition is a change of mode.
type Transition struct {
	Subscriber string `json:"subscriber"`
	At         Millis `json:"at_ms"`
	Mode       Mode   `json:"mode"`
}

// FallingBehind is raised when a queue has grown for three windows running, and by
// more than chance explains.
const FallingBehind = "SUBSCRIBER_FALLING_BEHIND"

// Alert is a warning sign that was raised during the run.
type Alert struct {
	Subscriber string `json:"subscriber"`
	At         Millis `json:"at_ms"`
	Name       string `json:"name"`
}

// Incident is a fault, a disconnect, or a note from the bus or the store.
type Incident struct {
	Subscriber string `json:"subscriber"`
	At         Millis `json:"at_ms"`
	Until      Millis `json:"until_ms,omitempty"`
	What       string `json:"what"`

	Kind IncidentKind `json:"kind,omitempty"` // absent for a note
}

// IncidentKind tells apart the incidents that are judged or drawn.
type IncidentKind string

const (
	Scripted  IncidentKind = "fault"     // a fault that the scenario asked for
	Rebalance IncidentKind = "rebalance" // a log's partitions changed hands
	Outage    IncidentKind = "outage"    // the subscriber was cut off from its bus

	Deployed IncidentKind = "deploy" // from its start until every new member is ready
	Killed   IncidentKind = "killed" // a member outlasted its grace

	StoreOutage IncidentKind = "store_outage"
	NoInventory IncidentKind = "no_inventory" // at the end, the bus could not be asked what it still holds
)
