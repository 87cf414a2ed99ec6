package recorded

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// histograms holds, by the name of each labelled series without its le, how many
// observations fell at or below each bound, and under totalTime what they add up to.
type histograms map[string]map[float64]float64

const totalTime = -1 // which no bound can be

var (
	exposition = regexp.MustCompile(`(?m)^\s*(# (TYPE|HELP) |[\w:]+\{.*\b(le|quantile)=")`)
	bucketLine = regexp.MustCompile(`^\s*([\w:]+_(?:bucket|sum))\s*(?:\{((?:[^"}]|"(?:[^"\\]|\\.)*")*)\})?\s+(\S+)`)
)

// readExposition reads the text of /metrics.
func readExposition(text string, h histograms) error {
	n := 0
	for line := range strings.Lines(text) {
		if n++; !strings.Contains(line, "_bucket") && !strings.Contains(line, "_sum") || len(line) > maxLine {
			continue
		}
		if match := bucketLine.FindStringSubmatch(line); match != nil {
			labels := map[string]string{"__name__": match[1]}
			for _, l := range label.FindAllStringSubmatch(match[2], -1) {
				labels[l[1]] = l[2]
			}
			if err := h.add(labels, match[3]); err != nil {
				return input.ErrorAt(n, "%v", err)
			}
		}
	}
	return nil
}

// readBucketQuery reads the answer to a query of one instant, or adds up that of a range.
func readBucketQuery(text string, h histograms) error {
	a, err := readAnswer(text)
	if err != nil {
		return err
	} else if a.ResultType == "" {
		return errors.New(notAQuery)
	}
	for _, r := range a.Result {
		pairs := [][]json.RawMessage{r.Value}
		if r.Values != nil && json.Unmarshal(r.Values, &pairs) != nil {
			return errors.New(notAQuery)
		}
		if r.Metric["__name__"] != "" {
			pairs = pairs[max(0, len(pairs)-1):] // a counter, whose last value has all the others
		}
		for _, pair := range pairs {
			if len(pair) != 2 {
				continue
			}
			if err := h.add(maps.Clone(r.Metric), strings.Trim(string(pair[1]), `"`)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h histograms) add(labels map[string]string, value string) error {
	if metric, isSum := strings.CutSuffix(labels["__name__"], "_sum"); isSum {
		labels["__name__"] = metric + "_bucket"
		if buckets := h[result{Metric: labels}.name()]; buckets != nil { // a summary has a sum too
			sum, _ := input.Number(value)
			buckets[totalTime] += sum
		}
		return nil
	}
	le, isBucket := labels["le"]
	if !isBucket || isGap(value) {
		return nil
	}
	bound, err := strconv.ParseFloat(le, 64)
	count, ok := input.Number(value)
	if err != nil || !(bound >= 0) || !ok || count < 0 {
		return fmt.Errorf("%s up to %s is not a bucket of a histogram; save it as it came", input.Quote(value), input.Quote(le))
	}
	delete(labels, "le")
	name := result{Metric: labels}.name()
	if h[name] == nil {
		h[name] = map[float64]float64{}
	}
	if h[name][bound] += count; len(h) > maxSeries || len(h[name]) > maxBuckets {
		return fmt.Errorf("there are more than %s histograms, or %d buckets in one; keep only the handler's", humanize.Comma(maxSeries), maxBuckets)
	}
	return nil
}

// choose adds up the series that a column names, by their metric or by labels. They
// must be of one metric.
func (h histograms) choose(column string) (metric string, buckets map[float64]float64, err error) {
	var metrics, others []string
	wanted, labels, _ := strings.Cut(column, "{")
	for _, name := range slices.Sorted(maps.Keys(h)) {
		own, _, _ := strings.Cut(name, "{")
		own = strings.TrimSuffix(own, "_bucket")
		named := own == strings.TrimSuffix(wanted, "_bucket") && (labels == "" || hasLabels(name, labels))
		if column != "" && !named && !hasLabels(name, column) || column == "" && notTime.MatchString(own) {
			others = append(others, own)
			continue
		}
		if metrics = slices.Compact(append(metrics, own)); buckets == nil {
			buckets = h[name]
		} else if len(metrics) == 1 {
			if !slices.Equal(slices.Sorted(maps.Keys(buckets)), slices.Sorted(maps.Keys(h[name]))) {
				return "", nil, fmt.Errorf("the series of %s have different buckets; pick one by its labels with service_column", input.Quote(own))
			}
			for bound, count := range h[name] {
				buckets[bound] += count
			}
		}
	}
	switch {
	case len(metrics) > 1:
		return "", nil, fmt.Errorf("there are %d histograms; say which with service_column: %s", len(metrics), listed(metrics))
	case len(metrics) == 1 && !notTime.MatchString(metrics[0]):
		return metrics[0], buckets, nil
	case len(metrics) == 0 && len(others) > 0 && column != "":
		return "", nil, fmt.Errorf("there is no histogram %s; %s", input.Quote(column), input.Suggest(column, slices.Compact(others)))
	}
	return "", nil, errors.New("there is no histogram of durations, whose buckets have the label le; query sum by (le) (rate(NAME_bucket[1h])), or write a summary's quantiles as service_percentiles")
}

var notTime = regexp.MustCompile(`_(bytes|size|ratio|messages|records)$`)

// mostUnbounded is the share of a histogram that may lie past its last bound, where times are a guess.
const mostUnbounded = 0.05

// fit makes room for a mean above that of times spread evenly in their buckets. They lean towards
// the top of each by this share of it, and what that cannot explain took up to longest, past the last bound.
func fit(buckets map[float64]float64, mean float64) (lean, longest float64) {
	total := buckets[math.Inf(1)]
	var from, below, even, room float64
	for _, bound := range slices.Sorted(maps.Keys(buckets))[:len(buckets)-1] {
		share := buckets[bound]/total - below
		even, room = even+float64(share*(from+bound))/2, room+float64(share*(bound-from))/2
		from, below = bound, below+share
	}
	unbounded := 1 - below
	excess := mean - even - float64(unbounded*from*1.5) // the longest is otherwise twice the last bound
	if excess <= 0 {
		return 0, 0
	} else if excess <= room || unbounded < 1e-9 {
		return min(1, excess/room), 0
	}
	return 1, 2 * (from + (excess-room)/unbounded)
}

// quantiles has a point at each bound, and the percentiles that histogram_quantile would give,
// unless the histogram's sum shows that the handlings took longer than that.
func (h histograms) quantiles(column string) (quantiles []Quantile, err error) {
	metric, buckets, err := h.choose(column)
	if err != nil {
		return nil, err
	}
	total, bounded := buckets[math.Inf(1)]
	if !bounded || total == 0 {
		return nil, errors.New(`the histogram is empty, or has no bucket with le="+Inf"; save it whole, from a time when the handler had work`)
	}
	unit, _ := time.ParseDuration("1" + cmp.Or(unitOf(metric), "s"))
	mean := buckets[totalTime] / total
	delete(buckets, totalTime)
	lean, longest := fit(buckets, mean)
	var from, below float64
	for _, bound := range slices.Sorted(maps.Keys(buckets)) {
		share := buckets[bound] / total
		if !math.IsInf(bound, 1) {
			from += float64(lean * (bound - from))
		} else if 1-below > mostUnbounded {
			return nil, fmt.Errorf("%.0f%% of the handlings took longer than the last bound, so nobody can say how long; add higher buckets, or write service_percentiles", 100*(1-below))
		} else if longest > 0 {
			bound = longest
		}
		if share < below-1e-6 || share > 1+1e-6 {
			return nil, errors.New("a bucket has fewer observations than the one below it; each must count all those up to its bound")
		} else if share <= below+1e-9 || math.IsInf(bound, 1) {
			from = bound
			continue
		} else if bound*float64(unit) > float64(input.MaxDuration) {
			return nil, fmt.Errorf("a bucket reaches %s, which is too long a handling if it counts in %v; end the metric's name in its unit, as in _milliseconds", input.ShortNumber(bound), unit)
		}
		at := func(x float64) Quantile {
			return Quantile{x, time.Duration(math.Round((from + float64((bound-from)*(x-below))/(share-below)) * float64(unit)))}
		}
		if from > 0 {
			quantiles = append(quantiles, at(below))
		}
		// Within a bucket, times are spread evenly. Its low end needs most points, as they are joined by logarithms.
		inside := []float64{(15*below + share) / 16, (3*below + share) / 4, (below + share) / 2, (below + 3*share) / 4}
		for _, x := range slices.Sorted(slices.Values(append(inside, percentiles...))) {
			if below < x && x < share {
				quantiles = append(quantiles, at(x))
			}
		}
		quantiles = append(quantiles, Quantile{min(share, 1), at(share).Within})
		from, below = bound, min(share, 1)
	}
	return slices.Compact(quantiles), nil
}
