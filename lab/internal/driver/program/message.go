package program

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

const defaultBody = `{"id":"{{id}}","key":"{{key}}"}`

// ids makes IDs that any parser takes for UUIDs. The first half is the run's own, and the
// rest is the event's number in decimal, so that a reader can see it.
type ids struct {
	prefix  string
	pattern *regexp.Regexp
}

func newIDs() ids {
	prefix := uuid.NewString()[:len("xxxxxxxx-xxxx-4xxx-")] + "8"
	// A program may print a UUID in capitals, or without its hyphens.
	return ids{prefix, regexp.MustCompile(`(?i)` + strings.ReplaceAll(prefix, "-", "-?") + `(\d{3})-?(\d{12})`)}
}

func (i ids) of(ref schedule.Ref) string {
	const lastGroup = 1e12
	return fmt.Sprintf("%s%03d-%012d", i.prefix, ref/lastGroup, ref%lastGroup)
}

// in returns the events that some text names, each once.
func (i ids) in(text []byte) (refs []schedule.Ref) {
	for _, match := range i.pattern.FindAllSubmatch(text, -1) {
		number, _ := strconv.ParseUint(string(match[1])+string(match[2]), 10, 64)
		refs = append(refs, schedule.Ref(number))
	}
	slices.Sort(refs)
	return slices.Compact(refs)
}

// bodies is what is known of the user's messages before the run.
type bodies struct {
	sample   string // for probes
	numbered bool   // one holds {{number}}
}

func newBodies(plan *schedule.Plan, subscriber int) (b bodies) {
	for i, class := range plan.Classes {
		if !plan.Receptions[subscriber].Classes[i] {
			continue
		}
		if b.sample == "" {
			b.sample = append(slices.Clip(class.Lines()), defaultBody)[0]
		}
		b.numbered = b.numbered || slices.ContainsFunc(class.Lines(), func(line string) bool { return strings.Contains(line, "{{number}}") })
	}
	return b
}

func (r *Run) message(body string, ref schedule.Ref, key string, partition int) feed.Message {
	id := r.ids.of(ref)
	fill := strings.NewReplacer("{{id}}", id, "{{number}}", strconv.FormatUint(r.FirstNumber+uint64(ref), 10), "{{key}}", key)
	return feed.Message{ID: id, Key: key, Body: []byte(fill.Replace(body)), Partition: partition}
}
