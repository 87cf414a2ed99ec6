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
	"github.com/pressurelab/pressurelab/lab/internal/list"
)

var jsonStart = regexp.MustCompile(`\A\s*(\{|\[\s*[{\]])`)

// isJSON also knows an answer with something pasted above it, so that the error names that line.
func isJSON(text string) bool {
	return jsonStart.MatchString(text) || strings.Contains(text, `"resultType":`) || strings.Contains(text, `"MetricDataResults":`)
}

// An answer is what Prometheus returns for a query, or the data inside that.
type answer struct {
	Error      string
	Data       *answer
	ResultType string
	Result     []result
}

type result struct {
	Metric map[string]string
	Value  []json.RawMessage // of one instant
	Values json.RawMessage   // of a range; decoded only for a series that is chosen
}

const (
	notAQuery      = "this JSON is not the answer to a Prometheus query; save that of /api/v1/query, or use CSV"
	notARangeQuery = "this JSON is not the answer to a Prometheus range query or to CloudWatch's get-metric-data; save that of /api/v1/query_range, or use CSV"
)

func readAnswer(text string) (a answer, err error) {
	if strings.Count(text, `"metric"`) > maxSeries || strings.Count(text, "{") > 4*maxSeries {
		return a, errTooManySeries
	}
	if strings.HasPrefix(strings.TrimSpace(text), "[") { // as promtool prints it
		a.ResultType = "matrix"
		err = json.Unmarshal([]byte(text), &a.Result)
	} else if err = json.Unmarshal([]byte(text), &a); a.Data != nil && a.Error == "" {
		a = *a.Data
	}
	switch bad := syntaxError(err, text); {
	case bad != nil:
		return a, bad
	case a.Error != "":
		return a, fmt.Errorf("the query failed with %s; correct it, and save its answer again", input.Quote(a.Error))
	case err != nil && a.ResultType != "scalar":
		return answer{}, nil // which is no kind of answer
	case a.ResultType != "" && len(a.Result) == 0:
		return a, errors.New("the query found no series; check its labels and its times")
	}
	return a, nil
}

// syntaxError is nil unless an error is one of JSON's syntax.
func syntaxError(err error, text string) error {
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		return input.ErrorAt(1+strings.Count(text[:max(0, bad.Offset-1)], "\n"), "this is not valid JSON (%v); save the query's answer again, whole and as it came", err)
	}
	return nil
}

func readRangeQuery(text, column string) (chosen []series, err error) {
	a, err := readAnswer(text)
	switch {
	case a.ResultType == "vector" || a.ResultType == "scalar":
		return nil, errors.New("this answers a query of one instant; use /api/v1/query_range, with a start, an end and a step")
	case err != nil:
		return nil, err
	case a.ResultType != "matrix":
		return nil, errors.New(notARangeQuery)
	}
	names := list.Map(a.Result, result.name)
	picked, err := chooseOrAll(names, column)
	if err != nil {
		return nil, err
	}
	room := MaxRows
	for _, i := range picked {
		points, err := a.Result[i].points()
		if err != nil {
			return nil, err
		} else if room -= len(points); room < 0 {
			return nil, errTooManyToAdd
		}
		chosen = append(chosen, series{name: names[i], points: points})
	}
	return chosen, nil
}

// name is the series as Prometheus prints it.
func (r result) name() string {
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

func (r result) points() ([]point, error) {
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
		points[i] = point{at: time.Duration(math.Round(seconds*1000)) * time.Millisecond, value: rate}
	}
	return points, nil
}
