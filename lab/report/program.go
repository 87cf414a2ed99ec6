package report

// Program is what a run saw of a subscriber whose members were processes of a user's command.
// The run starts once they all read, so the first of them have times before zero.
type Program struct {
	Subscriber string  `json:"subscriber"`
	Command    string  `json:"command"`
	Broker     Broker  `json:"broker"`
	Witness    Witness `json:"witness"`
	Receipt    string  `json:"receipt"` // the pattern of a line, or the method and path of the call that counts

	Partitions int     `json:"partitions,omitempty"` // absent on a queue
	Timeout    Millis  `json:"timeout_ms,omitempty"` // after which the broker gives a silent member's events to another, if known
	Waited     Millis  `json:"waited_ms,omitempty"`  // in vain, at the end, for events that had no receipt
	Capacity   float64 `json:"capacity,omitempty"`   // events a second, if the run measured it

	Processes []Process `json:"processes"` // the first MaxListed, in the order of their starts

	// Each list has the first MaxListed. The conservation table has the whole counts.
	Missing  []Missing `json:"missing,omitempty"`
	Repeated []Receipt `json:"repeated,omitempty"` // every receipt but an event's first

	Repeats        int64 `json:"repeats"`                  // all such receipts
	Poisoned       int64 `json:"poisoned,omitempty"`       // missing events that were poison
	FailedCalls    int64 `json:"failed_calls,omitempty"`   // to the downstream stand-in
	Unacknowledged int64 `json:"unacknowledged,omitempty"` // done, and still in the broker once the program had gone

	// AckedEarly says that the broker was seen to settle an event before its line was printed.
	AckedEarly bool `json:"acked_early,omitempty"`

	// Unwitnessed counts the events that a kill found with their lines held, and that were then
	// acknowledged with none. They are unaccounted: each was either done or lost.
	Unwitnessed int64 `json:"unwitnessed,omitempty"`

	// Trouble is the lab's own, in publishing to the broker or in asking it.
	Trouble string `json:"trouble,omitempty"`
}

// MaxListed bounds each list of a Program.
const MaxListed = 1000

// Broker is the kind of broker that a program read from.
type Broker string

const (
	Kafka        Broker = "kafka"
	RabbitMQ     Broker = "rabbitmq"
	JetStream    Broker = "jetstream"
	RedisStreams Broker = "redis_streams"
)

// Witness is how the lab learns that a program has done an event.
type Witness string

const (
	Lines      Witness = "lines"      // of its output
	Downstream Witness = "downstream" // its calls to the lab's stand-in
)

// Process is one life of a member.
type Process struct {
	Member   string   `json:"member"`
	Started  Millis   `json:"started_ms"`
	StartUp  Millis   `json:"start_up_ms,omitempty"` // from then until its first receipt
	Signals  []Signal `json:"signals,omitempty"`
	Ended    Millis   `json:"ended_ms"`
	End      End      `json:"end"`
	Exit     string   `json:"exit"` // such as "with status 1" or "by SIGKILL"
	Receipts int64    `json:"receipts"`
	Output   []string `json:"output,omitempty"` // its last lines
}

// End is why a process ended.
type End string

const (
	Exited    End = "exited"    // by itself
	Stopped   End = "stopped"   // within its grace
	Overran   End = "overran"   // and was killed when its grace ran out
	Crashed   End = "killed"    // by a crash of the scenario
	Dismissed End = "dismissed" // because the run was over
)

// Signal is something that the lab did to a process.
type Signal struct {
	Kind        SignalKind `json:"kind"`
	At          Millis     `json:"at_ms"`
	Outstanding int64      `json:"outstanding"`       // published events that had no receipt
	Reached     bool       `json:"reached,omitempty"` // a kill found work in hand, or a cut a connection
}

// SignalKind is what was done to a process.
type SignalKind string

const (
	Stop   SignalKind = "stop"   // SIGTERM
	Kill   SignalKind = "kill"   // SIGKILL
	Freeze SignalKind = "freeze" // SIGSTOP
	Thaw   SignalKind = "thaw"   // SIGCONT
	Cut    SignalKind = "cut"    // its connections were closed
)

// Missing is an event that never had a receipt.
type Missing struct {
	ID        string  `json:"id"`    // as the program saw it
	Event     uint64  `json:"event"` // as the rest of the report names it
	Published Millis  `json:"published_ms"`
	Outcome   Outcome `json:"outcome"`
	Poison    bool    `json:"poison,omitempty"`
	Member    string  `json:"member,omitempty"` // that is known to have had it last
}

// Receipt is a program's word that it has done an event.
type Receipt struct {
	ID     string `json:"id"`
	Event  uint64 `json:"event"`
	At     Millis `json:"at_ms"`
	Member string `json:"member"`
}
