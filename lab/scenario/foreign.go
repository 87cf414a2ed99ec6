package scenario

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
}

var rangeQueryStart = regexp.MustCompile(`\A\s*\{(?s:.*)"resultType":\s*"matrix"`)

// head is the start of a file as text, which is enough to tell what it is.
func head(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data[:min(len(data), 8<<10)]) // cut short, so it may end in half a character
	return string(text)
}

// foreign says how to use a file that is neither a scenario nor a trace, if it is a known kind.
func foreign(data []byte) error {
	if rangeQueryStart.MatchString(head(data)) {
		return errors.New("this is a Prometheus range query; name it in a phase of a scenario, as rates: FILE")
	}
	return importable(data)
}

func importable(data []byte) error {
	text := head(data)
	for _, f := range foreignFiles {
		// A scenario may well have a tenant or a description with another program's words.
		if f.start.MatchString(text) && !strings.Contains(text, "subscribers:") && !strings.Contains(text, `"subscribers"`) {
			return fmt.Errorf("this is %s; make a scenario of it with: pressure import --from %s FILE", f.what, f.from)
		}
	}
	return nil
}
