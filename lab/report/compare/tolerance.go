package compare

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/report"
)

// Figure names something that two reports are compared by. Besides these
// constants, every [report.Outcome] is one.
type Figure string

const (
	Throughput   Figure = "throughput"
	AgeP50       Figure = "age_p50"
	AgeP99       Figure = "age_p99"
	AgeMax       Figure = "age_max"
	Staleness    Figure = "staleness"
	QueueMax     Figure = "queue_max"
	PartitionLag Figure = "partition_lag" // of the partition that lags most
	PublisherLag Figure = "publisher_lag"
	Recovery     Figure = "recovery"
	Duplicates   Figure = "duplicates"

	MemberSeconds Figure = "member_seconds"
	MembersMax    Figure = "members_max"
	Scalings      Figure = "scalings"
)

// Tolerance is how much worse a figure may get: by Share of its old value or by
// Amount, whichever is more.
type Tolerance struct {
	Share  float64 // 0.1 is 10%
	Amount float64 // in the figure's unit: milliseconds, events, or events a second
	Off    bool    // the figure is shown and never regresses
}

// Tolerances replace the defaults of the figures that they name.
type Tolerances map[Figure]Tolerance

// figures holds each figure's unit and default tolerance. The amounts are what
// a hiccup of a busy machine does to a figure that is otherwise near zero.
var figures = map[Figure]struct {
	unit      string
	tolerance Tolerance
}{
	Throughput:   {"events/s", Tolerance{Share: 0.05, Amount: 10}},
	AgeP50:       {"ms", Tolerance{Share: 0.2, Amount: 25}},
	AgeP99:       {"ms", Tolerance{Share: 0.2, Amount: 50}},
	AgeMax:       {"ms", Tolerance{Off: true}},
	Staleness:    {"ms", Tolerance{Share: 0.2, Amount: 250}},
	QueueMax:     {"events", Tolerance{Share: 0.2, Amount: 500}},
	PartitionLag: {"events", Tolerance{Share: 0.2, Amount: 500}},
	PublisherLag: {"ms", Tolerance{Share: 0.2, Amount: 50}},
	Recovery:     {"ms", Tolerance{Share: 0.2, Amount: 2000}},
	Duplicates:   {"events", Tolerance{Share: 0.1, Amount: 10}},

	MemberSeconds: {"member-seconds", Tolerance{Share: 0.2}},
	MembersMax:    {"members", Tolerance{Off: true}},
	Scalings:      {"scalings", Tolerance{Off: true}},

	Figure(report.Completed):   {"events", Tolerance{Share: 0.1, Amount: 10}},
	Figure(report.Failed):      {"events", Tolerance{Share: 0.1, Amount: 10}},
	Figure(report.Replaced):    {"events", Tolerance{Off: true}},
	Figure(report.Sampled):     {"events", Tolerance{Off: true}},
	Figure(report.Stale):       {"events", Tolerance{Off: true}},
	Figure(report.Rejected):    {"events", Tolerance{Share: 0.1, Amount: 10}},
	Figure(report.Dropped):     {"events", Tolerance{Share: 0.1, Amount: 10}},
	Figure(report.Pending):     {"events", Tolerance{Share: 0.1, Amount: 10}},
	Figure(report.Unaccounted): {"events", Tolerance{Share: 0.1, Amount: 10}},
}

func (f Figure) unit() string { return figures[f].unit }

// allows forgives the last bits of a product, so that exactly 10% is within 10%.
func (t Tolerance) allows(old, worse float64) bool {
	return t.Off || worse <= 0 || worse <= max(t.Share*old, t.Amount)*(1+1e-12)
}

// ParseTolerances reads settings such as "age_p99=10%", "age_p99=20ms",
// "dropped=0" and "queue_max=off". A figure that is given both a percentage and
// an amount may move by the larger.
func ParseTolerances(settings ...string) (Tolerances, error) {
	tolerances := Tolerances{}
	for _, setting := range settings {
		name, value, ok := strings.Cut(strings.ToLower(setting), "=")
		figure := Figure(strings.TrimSpace(name))
		if !ok {
			return nil, fmt.Errorf("tolerance %q: write FIGURE=VALUE, such as age_p99=10%% or age_p99=20ms", setting)
		}
		if _, known := figures[figure]; !known {
			return nil, fmt.Errorf("tolerance %q: there is no such figure; choose from %s", setting, slices.Sorted(maps.Keys(figures)))
		}
		tolerance, ok := tolerances[figure].with(strings.Join(strings.Fields(value), ""), figure.unit())
		if !ok {
			example := cmp.Or(map[string]string{"ms": "20ms", "events/s": "50/s"}[figure.unit()], "100")
			return nil, fmt.Errorf("tolerance %q: %s takes a percentage such as 10%%, an amount such as %s, or off", setting, figure, example)
		}
		tolerances[figure] = tolerance
	}
	return tolerances, nil
}

func (t Tolerance) with(value, unit string) (_ Tolerance, ok bool) {
	number := func(text string) (float64, bool) {
		n, err := strconv.ParseFloat(text, 64)
		return n, err == nil && n >= 0 && !math.IsInf(n, 0)
	}
	percent, isShare := strings.CutSuffix(value, "%")
	switch t.Off = value == "off"; {
	case t.Off:
		ok = true
	case isShare:
		t.Share, ok = number(percent)
		t.Share /= 100
	case unit == "ms":
		d, err := time.ParseDuration(value)
		t.Amount, ok = float64(report.ToMillis(d)), err == nil && d >= 0
	default:
		t.Amount, ok = number(strings.TrimSuffix(value, strings.TrimPrefix(unit, "events")))
	}
	return t, ok
}
