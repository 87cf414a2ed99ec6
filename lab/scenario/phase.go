package scenario

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/input/recorded"
)

// Phase is a stretch of the run with one shape of load.
type Phase struct {
	Name      string            `yaml:"name" required:""`
	Role      Role              `yaml:"role,omitempty"`
	Duration  time.Duration     `yaml:"duration" as:"positive"`
	Rate      float64           `yaml:"rate" as:"rate"`    // events a second
	Control   *bool             `yaml:"control,omitempty"` // false: the controller watches but does not switch
	Arrivals  Arrivals          `yaml:"arrivals,omitempty"`
	Burst     int               `yaml:"burst,omitempty"` // more events at the first instant
	RampTo    *float64          `yaml:"ramp_to,omitempty" as:"rate"`
	Oscillate *Oscillation      `yaml:"oscillate,omitempty"`
	Trace     string            `yaml:"trace,omitempty"`             // a CSV file
	Rates     string            `yaml:"rates,omitempty"`             // a file of rates over time
	Column    string            `yaml:"column,omitempty"`            // which of its series, or their sum
	RatesAre  RatesAre          `yaml:"rates_are,omitempty"`         // zero is PerSecond, but Counts for CloudWatch
	Scale     float64           `yaml:"scale,omitempty" as:"factor"` // multiplies every rate of Series
	Set       map[string]string `yaml:"set,omitempty"`               // PATH: VALUE, for this phase
	Expect    Expect            `yaml:"expect,omitempty"`

	// Recorded holds the arrivals of a trace, in order of time. Resolve reads
	// them from Trace when there are none. They are written to YAML and JSON
	// only when there is no Trace to stand for them.
	Recorded []Arrival `yaml:"recorded,omitempty" from:"Trace"`

	// Series is to Rates what Recorded is to Trace. Its rates are not scaled.
	Series []Step `yaml:"series,omitempty" from:"Rates"`

	// RatesDir is the folder that Rates is found in. Parse sets it to that of the
	// scenario's file, so that another Column can be read later.
	RatesDir string `yaml:"-"`

	// Reading says how Rates was read, for the report.
	Reading string `yaml:"-"`
}

// RatesAre is what the values in a file of rates mean.
type RatesAre string

const (
	PerSecond RatesAre = "per_second"
	Counts    RatesAre = "counts" // of the events in each step
)

// Role is the part that a phase plays in the checks and the report.
type Role string

const (
	Warmup     Role = "warmup"
	Baseline   Role = "baseline"
	Overload   Role = "overload"
	Controlled Role = "controlled"
	Recovery   Role = "recovery"
)

// Arrivals is how a phase spaces its events.
type Arrivals string

const (
	Even    Arrivals = "even"
	Poisson Arrivals = "poisson"
)

// Oscillation spends the first half of each period at the phase's rate and the
// second at Low.
type Oscillation struct {
	Low    float64       `yaml:"low" as:"rate"`
	Period time.Duration `yaml:"period" as:"positive" required:""`
}

// Step is a Rate that holds from a time, At, until the next step, or the phase's end.
// A last step with a rate of zero is where a phase without a duration ends.
type Step = recorded.Step

// Arrival is one row of a trace: its time At since the phase's start, its Class and
// its Key. An empty class or key is drawn as usual.
type Arrival = recorded.Arrival
