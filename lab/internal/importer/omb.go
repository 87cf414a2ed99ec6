package importer

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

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
	name, keyDistributor string

	topics, partitions, producers, subscriptions, consumers int // consumers are of a subscription, and the rest of a topic
	size, rate, backlogGB, warmup, test                     int

	flatOut bool
	ignored []string
}

// A count is a field of a workload that holds a whole number.
type count struct {
	name     string
	to       *int
	required bool
	least    int
}

func (w *workload) counts() []count {
	return []count{
		{"topics", &w.topics, true, 1},
		{"partitionsPerTopic", &w.partitions, true, 1},
		{"producersPerTopic", &w.producers, true, 1},
		{"subscriptionsPerTopic", &w.subscriptions, true, 1},
		{"consumerPerSubscription", &w.consumers, false, 1},
		{"messageSize", &w.size, true, 1},
		{"testDurationMinutes", &w.test, true, 1},
		{"producerRate", &w.rate, true, 0},
		{"warmupDurationMinutes", &w.warmup, false, 0},
		{"consumerBacklogSizeGB", &w.backlogGB, false, 0},
	}
}

func readOMB(r io.Reader) (Import, error) {
	w, err := parseWorkload(r)
	if err != nil {
		return Import{}, err
	}
	// The topics are alike and share nothing, so some of them can stand for all.
	for topics := min(w.topics, maxTopics, maxSubscriptions/w.subscriptions); ; topics /= 2 {
		if im := w.scenario(topics); topics == 1 || im.check() == nil {
			return im, nil
		}
	}
}

func parseWorkload(r io.Reader) (workload, error) {
	w := workload{warmup: 1, consumers: 1}
	text, err := readText(r, maxWorkload, "use a workload's file, not its results")
	if err != nil {
		return w, err
	}
	doc, err := document.Parse(text)
	if err != nil {
		return w, err
	} else if doc.Shape != document.Mapping {
		return w, errors.New("it is not a workload; use a file with fields such as topics and producerRate")
	}
	var errs []error
	var given []string
	for _, e := range doc.Entries {
		if e.Value.Shape == document.Null || e.Value.Shape == document.Blank {
			continue
		}
		err := w.set(e.Key, e.Value.Text)
		if slices.Contains(given, strings.ToLower(e.Key)) {
			err = errors.New("is given twice; keep one")
		}
		if given = append(given, strings.ToLower(e.Key)); err != nil && len(errs) < 10 {
			errs = append(errs, fmt.Errorf("line %d: %.40q %w", e.Line, e.Key, err))
		}
	}
	for _, c := range w.counts() {
		if c.required && !slices.Contains(given, strings.ToLower(c.name)) {
			errs = append(errs, fmt.Errorf("%s is missing; add it", c.name))
		}
	}
	if w.flatOut = w.rate >= ombFlatOut; w.flatOut {
		w.rate = ombStartRate
	}
	return w, errors.Join(append(errs, w.check())...)
}

func (w *workload) set(key, value string) error {
	counts := w.counts()
	switch i := slices.IndexFunc(counts, func(c count) bool { return strings.EqualFold(c.name, key) }); {
	case i >= 0:
		n, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSuffix(strings.TrimSpace(value), ".0"), "_", ""), 10, 32)
		if err != nil || int(n) < counts[i].least {
			return fmt.Errorf("is %.40q; give it a whole number from %d to %d", value, counts[i].least, math.MaxInt32)
		}
		*counts[i].to = int(n)
	case strings.EqualFold(key, "name"):
		words := strings.FieldsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) || r == unicode.ReplacementChar })
		w.name = strings.TrimSpace(fmt.Sprintf("%.200s", strings.Join(words, " ")))
	case strings.EqualFold(key, "keyDistributor"):
		if w.keyDistributor = strings.ToUpper(strings.TrimSpace(value)); !slices.Contains([]string{"NO_KEY", "KEY_ROUND_ROBIN", "RANDOM_NANO"}, w.keyDistributor) {
			return fmt.Errorf("is %.40q; use NO_KEY, KEY_ROUND_ROBIN or RANDOM_NANO", value)
		}
	default:
		w.ignored = append(w.ignored, fmt.Sprintf("%.60q", key))
	}
	return nil
}

// check refuses what would overflow, or take long to lay out, before the scenario's own limits can.
func (w workload) check() error {
	const month = 30 * 24 * 60
	switch {
	case w.subscriptions > maxSubscriptions:
		return errors.New("subscriptionsPerTopic is past the limit of 10,000; use fewer")
	case w.backlogGB > 0 && w.rate == 0:
		return errors.New("consumerBacklogSizeGB needs a producerRate, or nobody can say how long the backlog takes to build; give one")
	case w.warmup > month || w.test > month || w.size > 0 && w.subscriptions > 0 && w.backlogSeconds() > month*60:
		return errors.New("the test would last more than 30 days; shorten it, or its backlog")
	}
	return nil
}

// backlogSeconds is how long consumers pause. The benchmark counts each subscription's backlog.
func (w workload) backlogSeconds() float64 {
	if w.backlogGB == 0 {
		return 0
	}
	return math.Ceil(float64(w.backlogGB) * (1 << 30) / (float64(w.size) * float64(w.subscriptions) * float64(w.rate)))
}
