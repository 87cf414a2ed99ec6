package program

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/report/trials"
)

const remindEvery = 15 * time.Second

// progress tells of each trial's end, and now and then of those that are still running.
type progress struct {
	Program
	began time.Time

	mu       sync.Mutex
	running  []trials.Name
	reminder *time.Timer // nil once stopped
}

func (p Program) follow() *progress {
	f := &progress{Program: p, began: time.Now()}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reminder = time.AfterFunc(time.Second, f.remind)
	return f
}

func (p *progress) remind() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reminder != nil {
		p.say("running " + list(p.running))
		p.reminder.Reset(remindEvery)
	}
}

func (p *progress) say(what string) {
	p.tell(fmt.Sprintf("%6v  %s", time.Since(p.began).Round(time.Second), what))
}

func (p *progress) begin(name trials.Name) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = append(p.running, name)
}

func (p *progress) end(trial *trials.Trial) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = slices.DeleteFunc(p.running, func(name trials.Name) bool { return name == trial.Name })
	p.say(fmt.Sprintf("%s: %s", trial.Name, trial.Verdict))
}

func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reminder.Stop()
	p.reminder = nil
}
