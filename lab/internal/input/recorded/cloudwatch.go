package recorded

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// metricData is what aws cloudwatch get-metric-data prints.
type metricData struct {
	MetricDataResults []struct {
		ID, Label  string
		StatusCode string
		Timestamps []json.RawMessage // dates, or Unix times from version 1 of the command
		Values     []*float64
	}
	NextToken string
	Messages  []struct{ Code string }
}

var (
	// notArrivals are the metrics that say how much waits, or count bytes.
	notArrivals = regexp.MustCompile(`ApproximateNumberOfMessages|ApproximateAgeOf|OffsetLag|TimeLag|IteratorAge|\b(QueueSize|Message(Ready|Unacknowledged)?Count|(Incoming|Put\w+\.)Bytes|Bytes(In|Out)PerSec|SentMessageSize)\b`)
	perSecond   = regexp.MustCompile(`PerSec|PublishRate`)
)

func readMetricData(text string, q Query) (chosen []series, err error) {
	if strings.Count(text, "{") > 4*maxSeries {
		return nil, errTooManySeries
	} else if strings.Count(text, ",") > 2*MaxRows+20*maxSeries {
		return nil, errTooManyToAdd
	}
	var answer metricData
	if err := json.Unmarshal([]byte(text), &answer); err != nil {
		return nil, cmp.Or(syntaxError(err, text), errors.New("this is not as get-metric-data prints it; save its answer as it came"))
	} else if answer.NextToken != "" {
		return nil, errors.New("this is one page of a longer answer; run get-metric-data again without --max-items or --no-paginate")
	} else if len(answer.Messages) > 0 {
		return nil, fmt.Errorf("CloudWatch warned of %s, so the answer may not be whole; ask for less, and save it again", input.Quote(answer.Messages[0].Code))
	} else if len(answer.MetricDataResults) == 0 {
		return nil, errors.New("the query found no series; check its dimensions and its times")
	}
	var all []series
	var names []string
	indexOf := map[[2]string]int{} // a series comes in several results if the answer had several pages
	for _, r := range answer.MetricDataResults {
		if len(r.Timestamps) != len(r.Values) || slices.Contains(r.Values, nil) || r.StatusCode == "InternalError" || r.StatusCode == "Forbidden" {
			return nil, fmt.Errorf("the result %s is not whole; run get-metric-data again, and save its answer as it came", input.Quote(r.ID))
		}
		i, seen := indexOf[[2]string{r.ID, r.Label}]
		if !seen {
			i, indexOf[[2]string{r.ID, r.Label}] = len(all), len(all)
			all, names = append(all, series{name: cmp.Or(r.Label, r.ID)}), append(names, fmt.Sprintf("{id=%q, label=%q}", r.ID, r.Label))
		}
		for n, stamp := range r.Timestamps {
			at, _, err := parseTime(strings.Trim(string(stamp), `"`), "s")
			if err != nil {
				return nil, err
			} else if *r.Values[n] < 0 {
				return nil, fmt.Errorf("%s has a negative value; correct the query", input.Quote(all[i].name))
			}
			all[i].points = append(all[i].points, point{at: at, value: *r.Values[n]})
		}
	}
	column := q.Column
	if i := slices.IndexFunc(all, func(s series) bool { return s.name == column }); i >= 0 {
		column = "label=" + strconv.Quote(column) // it may have spaces
	}
	picked, err := chooseOrAll(names, column)
	if err != nil {
		return nil, err
	}
	for _, i := range picked {
		s := all[i]
		if notArrivals.MatchString(s.name) {
			return nil, fmt.Errorf("%s says what waits or how large it is, not how many events arrive; get the Sum of a metric such as NumberOfMessagesSent", input.Quote(s.name))
		}
		// The answer does not name its statistic, and a rate or an Average read as a count is a small part of the load.
		fractions := slices.ContainsFunc(s.points, func(p point) bool { return p.value != math.Trunc(p.value) })
		if !q.Counts && !q.PerSecond && (fractions || perSecond.MatchString(s.name)) {
			return nil, fmt.Errorf("%s does not look like counts of events; get its Sum, or say what it is with rates_are: per_second or counts", input.Quote(s.name))
		}
		// The answer does not give its period, and leaves out those without data.
		for _, p := range s.points {
			s.period = commonDivisor(s.period, (p.at - s.points[0].at).Abs())
		}
		chosen = append(chosen, s)
	}
	return chosen, nil
}

func commonDivisor(a, b time.Duration) time.Duration {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
