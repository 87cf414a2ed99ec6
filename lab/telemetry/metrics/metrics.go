// Package metrics gives Prometheus the state of mailboxes and forwarders. It is a
// package of its own so that they compile no metrics library.
//
// Register one collector for each. Its name becomes the label "mailbox" or "forwarder".
package metrics

import (
	"strconv"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
)

const namespace = "pressurelab"

// scrape writes the samples of one mailbox or forwarder, which are all read at the time of asking.
type scrape struct {
	to          chan<- prometheus.Metric
	owner, name string
}

func (s scrape) counter(metric, help string, value float64, labels prometheus.Labels) {
	s.sample(prometheus.CounterValue, metric, help, value, labels)
}

func (s scrape) gauge(metric, help string, value float64, labels prometheus.Labels) {
	s.sample(prometheus.GaugeValue, metric, help, value, labels)
}

func (s scrape) sample(kind prometheus.ValueType, metric, help string, value float64, labels prometheus.Labels) {
	var names, values []string
	for _, name := range []string{"class", "outcome"} {
		if text, ok := labels[name]; ok {
			names, values = append(names, name), append(values, labelValue(text))
		}
	}
	desc := prometheus.NewDesc(prometheus.BuildFQName(namespace, s.owner, metric), help, names, prometheus.Labels{s.owner: labelValue(s.name)})
	s.to <- prometheus.MustNewConstMetric(desc, kind, value, values...)
}

// labelValue quotes a name that is not UTF-8, which would fail the whole scrape.
func labelValue(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return strconv.Quote(name)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
