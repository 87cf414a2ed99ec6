package program

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/feed"
)

// receiptLimit is how long a program that has read a probe may take over its first receipt.
const receiptLimit = 10 * time.Second

// examine says why the program is not going to read, once that is clear.
func (s *startUp) examine() error {
	if err := s.probes.failure; errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("the command %q was not found: check its spelling and PATH, or write ./ before a file in this folder", s.Command[0])
	} else if err != nil {
		return fmt.Errorf("the command cannot be started: %s", s.redact(err.Error()))
	}
	if p := s.exited(); p != nil {
		return s.explain(p, fmt.Errorf("exited %v before the run began, and a consumer must keep running", p.exit))
	}
	if len(s.instances) == 0 {
		return nil
	}

	since, limit := s.began, startLimit+s.StartUp
	switch {
	case s.account.Rebalancing: // as with a dead member that an existing group still has
		limit += s.patience()
	case s.probes.latency > 0:
	case s.takenAt.IsZero() && s.taken():
		s.takenAt = time.Now()
	case !s.takenAt.IsZero() && s.probes.withoutID != "":
		since, limit = s.takenAt, time.Second
	case !s.takenAt.IsZero():
		since, limit = s.takenAt, receiptLimit+s.StartUp
	}
	p := s.instances[len(s.instances)-1]
	if s.probes.latency > 0 {
		since = s.probes.answeredAt
	}
	if time.Since(since) > limit {
		return s.explain(p, errors.New(s.obstacle(p)))
	}
	if s.Hint != nil && !s.hinted && s.probes.latency == 0 && time.Since(s.began) > hintAfter {
		s.hinted = true
		s.Hint("still waiting: the program " + s.obstacle(p))
	}
	return nil
}

// taken reports whether the program has been given a probe.
func (s *startUp) taken() bool {
	if s.probes.unmatched != "" {
		return true
	}
	if _, byQueue := s.feed.(feed.Drainer); byQueue {
		return s.account.Joined && s.account.Backlog == 0 && len(s.probes.all) > 0 || s.account.Backlog < int64(len(s.probes.all)-1)
	}
	return slices.ContainsFunc(s.probes.all, func(p *probe) bool { return s.account.Standing(p.position) >= feed.Delivered })
}

// skipped returns the ID of a probe that was settled with no receipt, after an earlier one of its partition had one.
func (s *startUp) skipped() string {
	read := map[int]bool{}
	for i, p := range s.probes.all {
		if !p.unanswered() {
			read[p.partition] = true
		} else if read[p.partition] && s.account.Standing(p.position) == feed.Settled {
			return s.ids.of(s.probeRef(i))
		}
	}
	return ""
}

// obstacle says how far a process has come, and what to change.
func (s *startUp) obstacle(p *instance) string {
	traffic := p.route.Traffic()
	switch skipped := s.skipped(); {
	case skipped != "":
		return "acknowledged " + skipped + " and gave no receipt for it, though it did for others: it loses or skips messages with no fault at all"
	case s.probes.latency > 0:
		return "gave receipts for some of the first events, and then no more: see that it acknowledges each message, and reads every partition"
	case s.probes.withoutID != "" && len(s.probes.all) > 0:
		return fmt.Sprintf("prints lines that match --done and hold no ID, such as %q: print the message's id in that line, "+
			"or put {{id}} in a field of --body that it prints", s.probes.withoutID)
	case s.probes.unmatched != "" && s.Done != nil:
		return fmt.Sprintf("reads, but no line matches --done %q; this one holds the ID: %q", s.Done, s.probes.unmatched)
	case s.probes.strayCall != "":
		return fmt.Sprintf("calls PRESSURE_DOWNSTREAM (%s) without the message's ID: send the id in the URL, a header or the body", s.probes.strayCall)
	case !s.takenAt.IsZero() && s.Done == nil:
		return "reads, and gives no receipt: give --done with words from the line that it prints after each message, " +
			"or point its downstream service at PRESSURE_DOWNSTREAM"
	case !s.takenAt.IsZero():
		return "reads, and prints no line with the message's ID: print one after the work, straight to the output, " +
			"and give --body if it cannot parse " + defaultBody
	case s.account.Rebalancing:
		return "is waiting for its group to rebalance"
	case traffic.Opened == 0 && !traffic.Direct && !s.account.Joined:
		return "has not connected to the broker: it must take the address from PRESSURE_URL, or if it is only slow to start, give --start-up"
	case !s.account.Joined:
		return "has connected, and has yet to read: see that it reads PRESSURE_TOPIC, or give its own topic as --topic; " + s.useGroup(p)
	}
	return "has joined its group, and has given no receipt: it must read PRESSURE_TOPIC, or give its own as --topic"
}

func (s *startUp) useGroup(p *instance) string {
	if group := p.route.Traffic().Group; group != "" && group != s.layout.Group {
		return fmt.Sprintf("it joined the group %q, so give that as --group, or have it use PRESSURE_GROUP", group)
	}
	return "its group or durable consumer must be PRESSURE_GROUP, or give its own as --group"
}

// explain completes a sentence about the program, and adds a process's last output.
func (s *startUp) explain(p *instance, err error) error {
	var output strings.Builder
	for _, line := range p.tail {
		quoted := strconv.Quote(line) // so that it cannot steer the terminal
		fmt.Fprint(&output, "\n  | ", strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\t`, "    ").Replace(quoted[1:len(quoted)-1]))
	}
	return fmt.Errorf("the program %w\nits last output:%s", err, cmp.Or(output.String(), " none"))
}
