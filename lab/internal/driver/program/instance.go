package program

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/interrupt"
	"github.com/pressurelab/pressurelab/lab/internal/driver/process"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/internal/model/roster"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// hangUpLimit is how long after a process's end its connections must have closed.
const hangUpLimit = 3 * time.Second

// instance is one process of a member.
type instance struct {
	*process.Process
	member       *member
	route        feed.Route
	closeStandIn func()
	startedAt    time.Time

	ended   chan struct{} // closed once the next two are set
	endedAt time.Time
	exit    string

	// Under the run's lock.
	connectedAt     time.Time
	firstAt, lastAt time.Time // of its receipts, those for probes included
	receipts        int64
	signals         []report.Signal
	end             report.End
	tail            []string
	holdsCall       bool               // the stand-in is to keep one of its calls waiting
	heldCall        []schedule.Message // and that one's events
}

func (r *Run) launch(m *member) (_ *instance, err error) {
	p := &instance{member: m, closeStandIn: func() {}, ended: make(chan struct{})}
	link := *cmp.Or(r.declared.Link, new(scenario.Link))
	if p.route, err = r.feed.Route(link, func() time.Duration { return r.stalled(m.index) }); err != nil {
		return nil, err
	}
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PRESSURE_") })
	env = append(env, "PRESSURE_URL="+p.route.URL(), "PRESSURE_TOPIC="+r.layout.Topic, "PRESSURE_GROUP="+r.layout.Group, "PRESSURE_MEMBER="+m.name)
	if r.layout.Stream != "" {
		env = append(env, "PRESSURE_STREAM="+r.layout.Stream)
	}
	if r.Done == nil {
		var url string
		if url, p.closeStandIn, err = r.serveStandIn(p); err != nil {
			p.route.Close()
			return nil, err
		}
		env = append(env, "PRESSURE_DOWNSTREAM="+url)
	}
	p.startedAt = time.Now()
	if p.Process, err = process.Start(r.Command, env, func(line []byte) { r.readLine(p, line) }); err != nil {
		p.closeStandIn()
		p.route.Close()
		return nil, err
	}
	r.locked(func() { r.instances = listed(r.instances, p) })
	go func() {
		p.exit = p.Wait()
		p.endedAt = time.Now()
		close(p.ended)
	}()
	return p, nil
}

// stalled says how much longer a fault keeps a member's connections from being read.
func (r *Run) stalled(index int) time.Duration {
	select {
	case <-r.begun:
		return roster.StallLeft(r.declared.Faults, index+1, time.Since(r.epoch))
	default:
		return 0
	}
}

func (p *instance) heard(now time.Time) {
	if p.lastAt = now; p.firstAt.IsZero() {
		p.firstAt = now
	}
}

// release closes what an ended process was given, once its last words have reached the
// broker. It reports whether something else was still using its connections.
func (p *instance) release(ctx context.Context) (escaped bool) {
	p.closeStandIn()
	for p.route.Traffic().Open > 0 && !escaped && interrupt.Sleep(ctx, 5*time.Millisecond) {
		escaped = time.Since(p.endedAt) > hangUpLimit
	}
	p.route.Close()
	return escaped
}

func (r *Run) recordOf(p *instance) report.Process {
	record := report.Process{
		Member: p.member.name, Started: r.at(p.startedAt), Signals: p.signals, Ended: r.at(p.endedAt), End: p.end,
		Exit: p.exit, Receipts: p.receipts, Output: p.tail,
	}
	if !p.firstAt.IsZero() {
		record.StartUp = report.ToMillis(p.firstAt.Sub(p.startedAt))
	}
	return record
}
