package recorded

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

var jsonStart = regexp.MustCompile(`\A\s*(\{|\[\s*[{\]])`)

// A rangeAnswer is what /api/v1/query_range returns, or the data inside that.
type rangeAnswer struct {
	Error      string
	Data       *rangeAnswer
	ResultType string
	Result     []rangeResult
}

type rangeResult struct {
	Metric map[string]string
	Values json.RawMessage // decoded only for the series that is chosen
}

const notARangeQuery = "this JSON is not the answer to a Prometheus range query; save that of /api/v1/query_range, or use CSV"

func readRangeQuery(text string, p Query) (series, []error) {
	s, err := rangeSeries(text, p.Column)
	if err != nil {
		return s, []error{err}
	}
	return s, nil
}

func rangeSeries(text string, column string) (series, error) {
	results, err := rangeResults(text)
	if err != nil {
		return series{}, err
	}
	names := make([]string, len(results))
	for i, r := range results {
		names[i] = r.name()
	}
	i, err := choose(names, column)
	if err != nil {
		return series{}, err
	}
	points, err := results[i].points()
	return series{names[i], points}, err
}

func rangeResults(text string) ([]rangeResult, error) {
	if strings.Count(text, `"metric"`) > maxSeries || strings.Count(text, "{") > 4*maxSeries {
		return nil, errTooManySeries
	}
	var err error
	var answer rangeAnswer
	if strings.HasPrefix(strings.TrimSpace(text), "[") { // as promtool prints it
		answer.ResultType = "matrix"
		err = json.Unmarshal([]byte(text), &answer.Result)
	} else if err = json.Unmarshal([]byte(text), &answer); answer.Data != nil && answer.Error == "" {
		answer = *answer.Data
	}
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, input.ErrorAt(1+strings.Count(text[:max(0, bad.Offset-1)], "\n"), "this is not valid JSON (%v); save the query's answer again, whole and as it came", err)
	}
	switch {
	case answer.Error != "":
		return nil, fmt.Errorf("the query failed with %s; correct it, and save its answer again", input.Quote(answer.Error))
	case answer.ResultType == "vector" || answer.ResultType == "scalar":
		return nil, errors.New("this answers a query of one instant; use /api/v1/query_range, with a start, an end and a step")
	case err != nil || answer.ResultType != "matrix":
		return nil, errors.New(notARangeQuery)
	case len(answer.Result) == 0:
		return nil, errors.New("the query found no series; check its labels and its times")
	}
	return answer.Result, nil
}

// name is the series as Prometheus prints it.
func (r rangeResult) name() string {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(r.Metric)) {
		if key != "__name__" {
			labels = append(labels, fmt.Sprintf("%s=%q", key, r.Metric[key]))
		}
	}
	if name := r.Metric["__name__"]; name != "" && len(labels) == 0 {
		return name
	}
	return r.Metric["__name__"] + "{" + strings.Join(labels, ", ") + "}"
}

func (r rangeResult) points() ([]point, error) {
	if strings.Count(string(r.Values), ",") >= 2*MaxSteps {
		return nil, ErrTooManySteps
	}
	var pairs [][]json.RawMessage
	if json.Unmarshal(r.Values, &pairs) != nil {
		return nil, errors.New(notARangeQuery)
	}
	points := make([]point, len(pairs))
	for i, pair := range pairs {
		if len(pair) != 2 {
			return nil, errors.New(notARangeQuery)
		}
		when, value := strings.Trim(string(pair[0]), `"`), strings.Trim(string(pair[1]), `"`)
		seconds, ok := input.Number(when)
		if !ok || seconds < 0 || seconds >= 4e9 {
			return nil, fmt.Errorf("%s is not a Unix time in seconds; save the query's answer as it came", input.Quote(when))
		}
		rate, ok := input.Number(value)
		if isGap(value) {
			rate = gap
		} else if !ok || rate < 0 {
			return nil, fmt.Errorf("the value %s at %s is not a rate; correct the query", input.Quote(value), when)
		}
		points[i] = point{at: time.Duration(math.Round(seconds*1000)) * time.Millisecond, rate: rate}
	}
	return points, nil
}
