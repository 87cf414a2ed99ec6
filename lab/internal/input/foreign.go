package input

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Other programs' files, each known by how it starts.
var foreignFiles = []struct {
	start      *regexp.Regexp
	what, from string
}{
	{regexp.MustCompile(`(?im)^"?metric_name"?[,;\t] ?"?timestamp"?[,;\t] ?"?metric_value\b`), "k6's output, which has many rows for each request", "k6"},
	{regexp.MustCompile(`\A\s*\{.*"type": ?"(Metric|Point)"`), "k6's output, which has many lines for each request", "k6"},
	{regexp.MustCompile(`\A\s*"?\d{19}"?([,;\t] ?"?\d+"?){4}[,;\t]`), "vegeta's results", "vegeta"},
	{regexp.MustCompile(`\A\s*\{.*"latency": ?\d+, ?"bytes_out":`), "vegeta's results", "vegeta"},
	{regexp.MustCompile(`(?m)^(\s*\{?\s*")?(partitionsPerTopic|subscriptionsPerTopic|consumerPerSubscription)"?\s*:\s*\d`), "an OpenMessaging Benchmark workload", "omb"},
	{regexp.MustCompile(`(?m)(^[ \t-]*|")apiVersion"?\s*:`), "a Kubernetes manifest", "kubernetes"},
}

var rangeQueryStart = regexp.MustCompile(`\A\s*\{(?s:.*)"resultType":\s*"matrix"`)

// Foreign says how to use a file that is neither a scenario nor a trace, if it is a known kind.
func Foreign(text string) error {
	if rangeQueryStart.MatchString(head(text)) {
		return errors.New("this is a Prometheus range query; name it in a phase of a scenario, as rates: FILE")
	}
	if strings.Contains(head(text), `"MetricDataResults"`) {
		return errors.New("this is CloudWatch's metric data; name it in a phase of a scenario, as rates: FILE")
	}
	return Importable(text)
}

// Importable says how to import another tool's file, if the text is one.
func Importable(text string) error {
	text = head(text)
	for _, f := range foreignFiles {
		// A scenario may well have a tenant or a description with another program's words.
		if f.start.MatchString(text) && !strings.Contains(text, "subscribers:") && !strings.Contains(text, `"subscribers"`) {
			return fmt.Errorf("this is %s; make a scenario of it with: pressure import --from %s FILE", f.what, f.from)
		}
	}
	return nil
}

// head is enough of a file to tell what it is.
func head(text string) string { return text[:min(len(text), 8<<10)] }
