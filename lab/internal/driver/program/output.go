package program

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

const (
	tailLines = 12
	tailWidth = 300 // bytes
)

// readLine takes one line of a process's output, which may be a receipt.
func (r *Run) readLine(p *instance, line []byte) {
	matches := r.Done != nil && r.Done.Match(line)
	var refs []schedule.Ref
	if matches {
		refs = r.named(line)
	}
	shown := r.shorten(line)
	var done []schedule.Message
	r.locked(func() {
		p.tail = append(p.tail[max(0, len(p.tail)+1-tailLines):], shown)
		switch {
		case r.probes.latency > 0 || len(refs) > 0:
		case matches:
			r.probes.withoutID = shown
		case len(r.ids.in(line)) > 0:
			r.probes.unmatched = shown
		}
		for _, ref := range refs {
			if m, ok := r.published(ref); ok {
				r.receipt(p, ref)
				done = append(done, m)
			} else {
				r.answerProbe(p, ref, "")
			}
		}
	})
	for _, m := range done {
		r.books.Done(p.member.index, m)
	}
}

// named returns the events that a matching line is a receipt for: those that the pattern's
// one group captures, or else all whose IDs it holds.
func (r *Run) named(line []byte) (refs []schedule.Ref) {
	if r.Done.NumSubexp() == 1 {
		for _, match := range r.Done.FindAllSubmatch(line, -1) {
			refs = append(refs, r.ids.in(match[1])...)
			if number, err := strconv.ParseUint(string(match[1]), 10, 64); err == nil && r.bodies.numbered && number > r.FirstNumber {
				refs = append(refs, schedule.Ref(number-r.FirstNumber))
			}
		}
	}
	if len(refs) == 0 {
		return r.ids.in(line)
	}
	slices.Sort(refs)
	return slices.Compact(refs)
}

// shorten hides the secrets before it cuts a line, or half of one might be left.
func (r *Run) shorten(line []byte) string {
	text := r.redact(string(line))
	if len(text) > tailWidth {
		return strings.ToValidUTF8(text[:tailWidth], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func (c Config) redact(text string) string {
	for _, secret := range c.Secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return text
}
