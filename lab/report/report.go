package report

import (
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Format is the version of the JSON report that this package writes.
const Format = 1

// Report is everything that one run measured, and the judgement of it.
// A driver fills in the measurements; Judge derives Verdict, Checks, Warnings,
// Recoveries, Fairness and Stages from them.
type Report struct {
	Format       int               `json:"format"`
	Verdict      Verdict           `json:"verdict"`
	Clock        Clock             `json:"clock"`
	Ending       Ending            `json:"ending"`
	Scenario     scenario.Scenario `json:"scenario"`
	Environment  *Environment      `json:"environment,omitempty"`
	Checks       []Check           `json:"checks"`
	Checksum     string            `json:"checksum,omitempty"` // of the checks' names, verdicts and figures
	Warnings     []string          `json:"warnings,omitempty"`
	Notes        []string          `json:"notes,omitempty"` // what the driver has to say beside its figures
	Phases       []Phase           `json:"phases"`          // those that began
	Total        Phase             `json:"total"`           // the final drain included
	Conservation []Account         `json:"conservation"`
	Losses       []Loss            `json:"losses,omitempty"`
	Declared     []Declaration     `json:"declared,omitempty"`
	Violations   []Violation       `json:"violations,omitempty"`
	Repeats      []Violation       `json:"repeats,omitempty"` // that a guarantee or an expectation allows
	Stuck        []Stuck           `json:"stuck,omitempty"`
	Transitions  []Transition      `json:"transitions"`
	Scalings     []Scaling         `json:"scalings,omitempty"`
	Alerts       []Alert           `json:"alerts,omitempty"`
	Incidents    []Incident        `json:"incidents,omitempty"`
	Recoveries   []Recovery        `json:"recoveries,omitempty"`
	Fairness     []Fairness        `json:"fairness,omitempty"`
	Stages       []Stage           `json:"stages,omitempty"`
	Telemetry    *TelemetryDrops   `json:"telemetry,omitempty"`
	Wire         *Wire             `json:"wire,omitempty"`
	Workers      []Worker          `json:"workers,omitempty"`
	Programs     []Program         `json:"programs,omitempty"`
	Windows      []Window          `json:"windows"`

	// Allowances are those of Scenario.Subscribers, if they follow from a file that the report only names.
	Allowances []Millis `json:"allowances_ms,omitempty"`

	// Stacks holds every goroutine's stack, if the run got stuck. It is not saved.
	Stacks string `json:"-"`
}

// Verdict is the judgement of a check or a run.
type Verdict string

const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
)

// Clock says which driver made a run.
type Clock string

const (
	Real Clock = "real"
	Sim  Clock = "sim"
)

// Millis is a time in milliseconds, fractions kept. An instant counts from the
// start of the run.
type Millis float64

// ToMillis converts a duration.
func ToMillis(d time.Duration) Millis { return Millis(d) / Millis(time.Millisecond) }

// Duration converts back.
func (m Millis) Duration() time.Duration {
	return time.Duration(math.Round(float64(m) * float64(time.Millisecond)))
}

// Ending says when and why a run stopped.
type Ending struct {
	Reason Reason `json:"reason"`
	At     Millis `json:"at_ms"`
	Detail string `json:"detail,omitempty"`

	// Behind says that the lab was itself behind its clock, so that no failure stands.
	Behind bool `json:"behind,omitempty"`
}

// Reason is why a run stopped.
type Reason string

const (
	Finished     Reason = "finished"      // nothing more was coming
	DrainExpired Reason = "drain_expired" // work was left when the drain ran out
	Interrupted  Reason = "interrupted"
	Paused       Reason = "paused" // the lab's own process was stopped
	NoProgress   Reason = "no_progress"
	MemoryLimit  Reason = "memory_limit"
	WorkerDied   Reason = "worker_died"
)

// LocalBus is Environment.Bus when the built-in bus carried the events.
const LocalBus = "local"

// Environment is where a run on the real driver took place.
type Environment struct {
	GoVersion   string `json:"go_version"`
	OS          string `json:"os"`
	Arch        string `json:"arch"`
	CPUModel    string `json:"cpu_model"`
	Cores       int    `json:"cores"`
	GOMAXPROCS  int    `json:"gomaxprocs"`
	MemoryBytes uint64 `json:"memory_bytes"`
	Bus         string `json:"bus"`
	Store       string `json:"store"`
	VirtualTime bool   `json:"virtual_time,omitempty"` // inside a synctest bubble
}

// Recovery is how long a slow subscriber took to get back under its targets
// for good, counted from the start of a recovery phase.
type Recovery struct {
	Subscriber string `json:"subscriber"`
	Phase      string `json:"phase"`
	Recovered  bool   `json:"recovered"`
	After      Millis `json:"after_ms"`
}

// Scaling is an autoscaler's change to the number of members that are wanted.
type Scaling struct {
	At         Millis `json:"at_ms"`
	Subscriber string `json:"subscriber"`
	From       int    `json:"from"`
	To         int    `json:"to"`
	Backlog    int64  `json:"backlog"` // as the autoscaler saw it
}

// Fairness is Jain's index over the tenants of one subscriber, in the phase
// where it was lowest. Each tenant's completions are set against its max-min
// fair share of them, so 1 is fair and 1/n is one tenant taking everything.
type Fairness struct {
	Subscriber string  `json:"subscriber"`
	Phase      string  `json:"phase"`
	Jain       float64 `json:"jain"`
}

// Stage is one subscriber's part in a pipeline, over the whole run. Ages count from
// when the first event of the chain was due, so each stage adds to the publisher's wait
// and to the stages before it.
type Stage struct {
	Subscriber string  `json:"subscriber"`
	QueueMax   int64   `json:"queue_max"`
	Adds       Millis  `json:"adds_ms"` // to the mean age
	Share      float64 `json:"share"`   // of the mean age at the slowest end of the pipeline that it feeds
}

// TelemetryDrops counts the lab's own events that reached no handler.
type TelemetryDrops struct {
	Rejected    int64 `json:"rejected"`
	Lost        int64 `json:"lost"`
	Unavailable int64 `json:"unavailable"`
}

// Wire is the cost of crossing a broker, over all processes.
type Wire struct {
	SentBytes     int64  `json:"sent_bytes"`
	ReceivedBytes int64  `json:"received_bytes"`
	Encoding      Millis `json:"encoding_ms"`
	Decoding      Millis `json:"decoding_ms"`
}

// Worker is another process that hosted subscribers. Their ages are corrected
// by ClockOffset, and may be wrong by ClockUncertainty either way. A worker that
// died left no figures: its subscribers' events are all unaccounted.
type Worker struct {
	Name             string   `json:"name"`
	Subscribers      []string `json:"subscribers"`
	ClockOffset      Millis   `json:"clock_offset_ms"`
	ClockUncertainty Millis   `json:"clock_uncertainty_ms"`
	Died             bool     `json:"died,omitempty"`
}
