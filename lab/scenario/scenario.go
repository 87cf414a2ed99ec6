package scenario

import "time"

// Format is the version of the scenario file that this package writes.
const Format = 1

// Scenario says what to run. Only Subscribers and Phases are required.
// Resolve gives a default to each zero field; a field is a pointer where zero
// is a value that one might mean.
type Scenario struct {
	Format      int            `yaml:"format,omitempty" as:"positive"`
	Name        string         `yaml:"name,omitempty"`
	Description string         `yaml:"description,omitempty"`
	Seed        *uint64        `yaml:"seed,omitempty"`
	Window      time.Duration  `yaml:"window,omitempty" as:"positive"`
	Payload     *Size          `yaml:"payload,omitempty"`
	Topic       string         `yaml:"topic,omitempty"`
	Publishers  int            `yaml:"publishers,omitempty" as:"positive"` // at once, each key having one; zero is one
	Guarantee   Guarantee      `yaml:"guarantee,omitempty"`
	Report      Detail         `yaml:"report,omitempty"`
	Drain       *time.Duration `yaml:"drain,omitempty"`
	BusOptions  BusOptions     `yaml:"bus_options,omitempty"`
	Classes     []Class        `yaml:"classes,omitempty"`
	Tenants     []Tenant       `yaml:"tenants,omitempty"`
	Resources   []Resource     `yaml:"resources,omitempty"`
	Subscribers []Subscriber   `yaml:"subscribers" required:""`
	Phases      []Phase        `yaml:"phases" required:""`
	SLO         SLO            `yaml:"slo,omitempty"`
	Expect      Expect         `yaml:"expect,omitempty"`
}

// Size is a number of bytes.
type Size int64

// Detail is how much a report says and judges.
type Detail string

const (
	Full  Detail = "full"
	Brief Detail = "brief" // one line, and no check of timing or memory
)

// Kind is what a class of message means, which decides what may be done to it.
type Kind string

const (
	State   Kind = "state"   // a newer value for a key supersedes the older
	Hint    Kind = "hint"    // worthless when late
	Command Kind = "command" // must be done, or refused before it is accepted
)

// KeyOrder is how a class picks the key of each event.
type KeyOrder string

const (
	Cycle   KeyOrder = "cycle"
	Uniform KeyOrder = "uniform"
	Zipf    KeyOrder = "zipf"
)

// Class is one sort of message in the load.
type Class struct {
	Name     string   `yaml:"name" required:""`
	Kind     Kind     `yaml:"kind"`
	Share    float64  `yaml:"share" as:"weight"` // a weight; if every class has none, they are equal
	Keys     int      `yaml:"keys,omitempty" as:"positive"`
	KeyName  string   `yaml:"key_name,omitempty"`
	KeyOrder KeyOrder `yaml:"key_order,omitempty"`
	Deletes  float64  `yaml:"deletes,omitempty" as:"fraction"` // from 0 to 1

	Topic   string  `yaml:"topic,omitempty"`   // in place of the scenario's
	Payload *Size   `yaml:"payload,omitempty"` // likewise
	Body    string  `yaml:"body,omitempty"`    // a file with one payload to a line
	From    string  `yaml:"from,omitempty"`    // the subscriber that publishes one for each event it completes
	Resend  *Resend `yaml:"resend,omitempty"`

	// These go with From.
	On    Ending        `yaml:"on,omitempty"`    // zero is OnCompletion
	Delay time.Duration `yaml:"delay,omitempty"` // before it may be delivered

	// Messages holds the lines of Body. Resolve reads them when there are none.
	// They are written to YAML and JSON only when there is no Body to stand for them.
	Messages *Messages `yaml:"messages,omitempty" from:"Body"`
}

// Ending is what a class follows at the subscriber that it is from.
type Ending string

const (
	OnCompletion Ending = "completion"
	OnFailure    Ending = "failure" // after the last attempt, as a retry topic or a dead-letter queue does
)

// Resend is what a sender does about an event that is not completed in time.
type Resend struct {
	Timeout  time.Duration `yaml:"timeout" as:"positive" required:""`
	Attempts int           `yaml:"attempts,omitempty" as:"positive"` // the first included
	Backoff  float64       `yaml:"backoff,omitempty" as:"growth"`    // multiplies the timeout after each attempt
	Jitter   float64       `yaml:"jitter,omitempty" as:"fraction"`
	Budget   float64       `yaml:"budget,omitempty" as:"allowance"` // a share of the first sends of the last 10 s; zero is no limit
}

// Tenant is one sender of the load. Each has its own keys in every class.
type Tenant struct {
	Name  string  `yaml:"name" required:""`
	Share float64 `yaml:"share" as:"weight"` // a weight, as for classes
}

// BusOptions are the buffer limits of a broker and its client. Zero leaves one
// at the broker's default.
type BusOptions struct {
	PendingMessages    int           `yaml:"pending_messages,omitempty"`     // in the client, per subscription
	PendingBytes       Size          `yaml:"pending_bytes,omitempty"`        // likewise
	SocketBuffer       Size          `yaml:"socket_buffer,omitempty"`        // the kernel's receive buffer
	ServerPendingBytes Size          `yaml:"server_pending_bytes,omitempty"` // in an embedded server, per connection
	WriteDeadline      time.Duration `yaml:"write_deadline,omitempty"`       // how long that server waits for a reader
	QoS                *int          `yaml:"qos,omitempty"`                  // MQTT
}

// SLO holds the limits of the timing checks. A limit on age, staleness or queue
// stays as written, since its default depends on the subscriber: see [Scenario.SLOs].
type SLO struct {
	HealthyAgeP99       time.Duration  `yaml:"healthy_age_p99,omitempty" as:"positive"`
	Settle              *time.Duration `yaml:"settle,omitempty"` // from the start of a controlled phase
	ControlledAgeP99    time.Duration  `yaml:"controlled_age_p99,omitempty" as:"positive"`
	ControlledStaleness time.Duration  `yaml:"controlled_staleness,omitempty" as:"positive"`
	Recovery            RecoverySLO    `yaml:"recovery,omitempty"`
	Progress            time.Duration  `yaml:"progress,omitempty" as:"positive"` // how long work may stand still
}

// RecoverySLO is what a slow subscriber must get back under, and how soon.
type RecoverySLO struct {
	Within time.Duration `yaml:"within,omitempty" as:"positive"`
	Queue  int           `yaml:"queue,omitempty" as:"positive"`
	AgeP99 time.Duration `yaml:"age_p99,omitempty" as:"positive"`
}

// Expect holds limits by whom they bind: SUBSCRIBER, SUBSCRIBER/CLASS or
// SUBSCRIBER/TENANT. The name of a subscriber with copies binds each copy.
type Expect map[string]Limits

// Limits are upper bounds, each a check. A value at its bound passes.
type Limits struct {
	AgeP99    *time.Duration `yaml:"age_p99,omitempty"`
	AgeMax    *time.Duration `yaml:"age_max,omitempty"`
	Staleness *time.Duration `yaml:"staleness,omitempty"`
	QueueMax  *int           `yaml:"queue_max,omitempty"`
	HeldBytes *Size          `yaml:"held_bytes,omitempty"`         // of payload, in one member
	Over      *time.Duration `yaml:"over,omitempty" as:"positive"` // AgeP99 must hold in every span of this length

	Completed   *Amount `yaml:"completed,omitempty"` // the one lower bound
	Failed      *Amount `yaml:"failed,omitempty"`
	Replaced    *Amount `yaml:"replaced,omitempty"`
	Sampled     *Amount `yaml:"sampled,omitempty"`
	Stale       *Amount `yaml:"stale,omitempty"`
	Rejected    *Amount `yaml:"rejected,omitempty"`
	Dropped     *Amount `yaml:"dropped,omitempty"`
	Pending     *Amount `yaml:"pending,omitempty"`
	Unaccounted *Amount `yaml:"unaccounted,omitempty"` // tolerates silent loss, never of commands
	Duplicates  *Amount `yaml:"duplicates,omitempty"`
}

// Amount is a number of events: a count, or a share of those published.
type Amount struct {
	Count int64
	Share float64 // from 0 to 1; used when it is not zero
}
