package importer

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/input/document"
)

const (
	maxWorkload = 64 << 10

	// What the benchmark itself uses.
	ombKeys      = 10_000
	ombStartRate = 10_000     // of its search
	ombFlatOut   = 10_000_000 // the rate by which workloads say "as fast as possible"

	// A scenario's limits.
	maxTopics        = 256
	maxPublishers    = 1_000
	maxSubscriptions = 10_000
)

// A workload is one of the OpenMessaging Benchmark.
type workload struct {
	Name           string `yaml:"name,omitempty"`
	KeyDistributor string `yaml:"keyDistributor,omitempty"`
	Topics         int    `yaml:"topics" as:"positive"`
	Partitions     int    `yaml:"partitionsPerTopic" as:"positive"`
	Producers      int    `yaml:"producersPerTopic" as:"positive"`
	Subscriptions  int    `yaml:"subscriptionsPerTopic" as:"positive"`
	Consumers      int    `yaml:"consumerPerSubscription,omitempty" as:"positive"`
	Size           int    `yaml:"messageSize" as:"positive"`
	Test           int    `yaml:"testDurationMinutes" as:"positive"`
	Rate           int    `yaml:"producerRate"`
	Warmup         int    `yaml:"warmupDurationMinutes,omitempty"`
	BacklogGB      int    `yaml:"consumerBacklogSizeGB,omitempty"`

	flatOut bool
	ignored []string
}

func readOMB(file File) (Import, error) {
	w, err := parseWorkload(file)
	if err != nil {
		return Import{}, err
	}
	// The topics are alike and share nothing, so some of them can stand for all.
	for topics := min(w.Topics, maxTopics, maxSubscriptions/w.Subscriptions); ; topics /= 2 {
		if im := w.scenario(topics); topics == 1 || im.check() == nil {
			return im, nil
		}
	}
}

func parseWorkload(file File) (workload, error) {
	w := workload{Warmup: 1, Consumers: 1}
	text, err := readText(file, maxWorkload, "use a workload's file, not its results")
	if err != nil {
		return w, err
	}
	doc, err := document.Parse(text)
	if err != nil {
		return w, err
	} else if doc.Shape != document.Mapping {
		return w, errors.New("it is not a workload; use a file with fields such as topics and producerRate")
	}
	doc.Entries = slices.DeleteFunc(doc.Entries, func(e document.Entry) bool {
		_, known := document.FieldNamed(reflect.TypeOf(w), e.Key)
		blank := e.Value.Shape == document.Null || e.Value.Shape == document.Blank
		if !known && !blank {
			w.ignored = append(w.ignored, input.Quote(e.Key))
		}
		return !known || blank
	})
	c := document.NewChecker(file.Name, parseField)
	c.DecodeSection(reflect.ValueOf(&w).Elem(), nil, doc)
	for _, f := range document.FieldsOf(reflect.TypeOf(w)) {
		c.Refuse(!f.Optional && !c.Written(document.Place{f.Name}), document.Place{f.Name}, "is missing; add it")
	}
	w.Name, w.KeyDistributor = strings.TrimSpace(fmt.Sprintf("%.200s", w.Name)), strings.ToUpper(w.KeyDistributor)
	c.Refuse(!slices.Contains([]string{"", "NO_KEY", "KEY_ROUND_ROBIN", "RANDOM_NANO"}, w.KeyDistributor), document.Place{"keyDistributor"},
		"is %s; use NO_KEY, KEY_ROUND_ROBIN or RANDOM_NANO", input.Quote(w.KeyDistributor))
	if w.flatOut = w.Rate >= ombFlatOut; w.flatOut {
		w.Rate = ombStartRate
	}
	return w, errors.Join(c.Err(func(at document.Place) string { return at[0] }), w.check())
}

// parseField reads a count, or the words of a text that can be printed.
func parseField(v reflect.Value, as document.Form, text string) error {
	if v.Kind() == reflect.String {
		v.SetString(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !input.Printable(string(r)) }), " "))
		return nil
	}
	n, err := input.ParseCount(text)
	if err == nil && (n < 0 || n == 0 && as.OmitsZero()) {
		return fmt.Errorf("cannot be %d; give it a number above zero", n)
	}
	v.SetInt(n)
	return err
}

// check refuses what would overflow, or take long to lay out, before the scenario's own limits can.
func (w workload) check() error {
	const month = 30 * 24 * 60
	switch {
	case w.Subscriptions > maxSubscriptions:
		return errors.New("subscriptionsPerTopic is past the limit of 10,000; use fewer")
	case w.BacklogGB > 0 && w.Rate == 0:
		return errors.New("consumerBacklogSizeGB needs a producerRate, or nobody can say how long the backlog takes to build; give one")
	case w.Warmup > month || w.Test > month || w.Size > 0 && w.Subscriptions > 0 && w.backlogSeconds() > month*60:
		return errors.New("the test would last more than 30 days; shorten it, or its backlog")
	}
	return nil
}

// backlogSeconds is how long consumers pause. The benchmark counts each subscription's backlog.
func (w workload) backlogSeconds() float64 {
	if w.BacklogGB == 0 {
		return 0
	}
	return math.Ceil(float64(w.BacklogGB) * (1 << 30) / (float64(w.Size) * float64(w.Subscriptions) * float64(w.Rate)))
}
