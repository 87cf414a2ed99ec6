package scenario

import (
	"math"
	"reflect"
	"slices"
	"sort"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/input/document"
	"github.com/pressurelab/pressurelab/lab/internal/input/recorded"
)

// Percentiles give a handler's time as a dashboard does. Zero is not known.
type Percentiles struct {
	Min  time.Duration `yaml:"min,omitempty" as:"positive"`
	P50  time.Duration `yaml:"p50,omitempty" as:"positive"`
	P75  time.Duration `yaml:"p75,omitempty" as:"positive"`
	P90  time.Duration `yaml:"p90,omitempty" as:"positive"`
	P95  time.Duration `yaml:"p95,omitempty" as:"positive"`
	P99  time.Duration `yaml:"p99,omitempty" as:"positive"`
	P999 time.Duration `yaml:"p999,omitempty" as:"positive"`
	Max  time.Duration `yaml:"max,omitempty" as:"positive"`
}

func (p Percentiles) quantiles() Quantiles {
	all := Quantiles{
		{Share: 0, Within: p.Min}, {Share: 0.5, Within: p.P50}, {Share: 0.75, Within: p.P75}, {Share: 0.9, Within: p.P90},
		{Share: 0.95, Within: p.P95}, {Share: 0.99, Within: p.P99}, {Share: 0.999, Within: p.P999}, {Share: 1, Within: p.Max},
	}
	return slices.DeleteFunc(all, func(q Quantile) bool { return q.Within == 0 })
}

// Quantile says that a Share of the handlings end Within a time.
type Quantile = recorded.Quantile

// Quantiles are a distribution of service times, in rising order. Between two of
// them the logarithm of the time moves in a straight line.
type Quantiles []Quantile

// MeasuredService returns the distribution that ServicePercentiles or ServiceFile
// gives, from a share of 0 to one of 1. It is nil if there is none, or if a phase has
// set Service in its place.
func (s Subscriber) MeasuredService() (q Quantiles) {
	if s.ServicePercentiles != nil {
		q = s.ServicePercentiles.quantiles()
	} else if s.ServiceQuantiles != nil {
		q = slices.Clone(*s.ServiceQuantiles)
	}
	if len(q) == 0 || s.Service != 0 {
		return nil
	}
	if q[0].Share > 0 {
		q = slices.Insert(q, 0, Quantile{Within: q[0].Within / 2})
	}
	if last := q[len(q)-1]; last.Share < 1 {
		q = append(q, Quantile{Share: 1, Within: 2 * last.Within})
	}
	return q
}

// MeanService returns the mean time of one handling, however the scenario gives it.
func (s Subscriber) MeanService() time.Duration {
	q := s.MeasuredService()
	if q == nil {
		return s.Service
	}
	var sum float64
	for i, to := range q[1:] {
		low, high := float64(q[i].Within), float64(to.Within)
		mean := (low + high) / 2
		if 0 < low && low < high {
			mean = (high - low) / math.Log(high/low)
		}
		sum += float64(mean * (to.Share - q[i].Share))
	}
	return time.Duration(math.Round(sum))
}

// At returns the time within which a share of the handlings end.
func (q Quantiles) At(share float64) time.Duration {
	i := sort.Search(len(q)-1, func(i int) bool { return q[i].Share >= share })
	if i == 0 {
		return q[0].Within
	}
	low, high := float64(q[i-1].Within), float64(q[i].Within)
	along := (share - q[i-1].Share) / (q[i].Share - q[i-1].Share)
	if low == 0 { // which has no logarithm
		return time.Duration(high * along)
	}
	return time.Duration(math.Round(low * math.Pow(high/low, along)))
}

// service checks the ways of giving a handler's time.
func (c *checker) service(at place, sub Subscriber) {
	c.Refuse(sub.ServiceColumn != "" && sub.ServiceFile == "" && c.Trusts("service_file"), at.At("service_column"), "picks from a file; add service_file, or remove it")
	field, q := "service_quantiles", Quantiles(nil)
	if sub.ServiceQuantiles != nil {
		q = *sub.ServiceQuantiles
	}
	switch {
	case sub.ServicePercentiles != nil:
		c.Refuse(sub.ServiceFile != "" || q != nil, at.At("service_percentiles"), "cannot go with service_file or service_quantiles; keep one")
		field, q = "service_percentiles", sub.ServicePercentiles.quantiles()
	case sub.ServiceFile != "":
		field = "service_file"
	case sub.ServiceQuantiles == nil:
		return
	}
	c.Refuse(sub.Service != 0, at.At("service"), "cannot go with %s, which gives the same; remove one of them", field)
	c.Refuse(sub.ServiceDist != Fixed && len(sub.ServiceOf) == 0, at.At("service_dist"), "cannot go with %s, which gives the spread itself; remove one of them", field)
	if !c.Trusts(append(document.FieldNames(reflect.TypeFor[Percentiles]()), "service_file", "share", "within")...) {
		return
	}
	c.Refuse(len(q) < 2, at.At(field), "needs two or more times, as in {p50: 15ms, p99: 250ms}; for one, use service")
	for i := 1; i < len(q); i++ {
		if q[i].Share < q[i-1].Share || q[i].Within < q[i-1].Within {
			c.Addf(at.At(field), "%s within %s cannot follow %s within %s; the times must rise with the shares, so check their units",
				input.FormatPercent(q[i].Share), input.FormatDuration(q[i].Within), input.FormatPercent(q[i-1].Share), input.FormatDuration(q[i-1].Within))
		}
	}
}
