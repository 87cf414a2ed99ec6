package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report/summary"
)

// A suite is the scenarios of one command, which are run one after another.
type suite struct {
	jobs    []*job
	several bool      // were asked for, if only as a folder that holds one
	outputs outputs   // that cover every job
	screen  io.Writer // for the text; nowhere if some format has standard output to itself
}

// A job is one scenario of a suite, and what became of it.
type job struct {
	name     string // of its file or profile
	stem     string // of the files that it is saved in
	scenario lab.Scenario
	inputs   []string
	outputs  outputs

	found findings
	err   error // why it did not run
}

var errNotBegun = errors.New("interrupted before it began")

// run sees that every output can be written, and only then does each job and shows its
// findings. The exit status is the worst.
func (s *suite) run(ctx context.Context, c *console, where outputFlags, do func(*job) (findings, error)) error {
	s.screen = c.stdout
	if err := s.prepare(where); err != nil {
		return err
	}
	if s.several {
		return s.runEach(ctx, c, do)
	}
	j := s.jobs[0]
	if j.found, j.err = do(j); j.err != nil {
		return j.err
	}
	c.status = j.status()
	if j.found.html == nil {
		return j.found.text(c.stderr) // interrupted before any run had ended
	}
	return errors.Join(append(j.outputs, s.outputs...).write(c.stdout), j.found.text(s.screen))
}

func (s *suite) runEach(ctx context.Context, c *console, do func(*job) (findings, error)) (err error) {
	for _, j := range s.jobs {
		if j.err != nil { // said first, so that nobody waits for the others to learn of it
			c.complain(j.blame())
		}
	}
	for _, j := range s.jobs {
		if j.err == nil && ctx.Err() != nil {
			j.err = errNotBegun
		}
		if j.err != nil {
			continue
		}
		fmt.Fprintf(s.screen, "== %s\n", j.label())
		if j.found, j.err = do(j); j.err != nil {
			c.complain(j.blame())
			continue
		}
		c.status = c.status.worse(j.status())
		if j.found.html != nil {
			err = errors.Join(err, j.outputs.write(c.stdout))
		}
		err = errors.Join(err, j.found.text(s.screen))
		fmt.Fprintln(s.screen)
	}
	return errors.Join(err, s.outputs.write(c.stdout), s.writeTally(s.screen))
}

var statusWords = map[status]string{passed: "PASS", failed: "FAIL", inconclusive: "INCONCLUSIVE", couldNotRun: "ERROR"}

func (s *suite) writeTally(w io.Writer) error {
	count, worst := map[status]int{}, passed
	for _, j := range s.jobs {
		fmt.Fprintf(w, "%-12s  %s\n", cmp.Or(j.found.headline, statusWords[j.status()]), j.label())
		count[j.status()]++
		worst = worst.worse(j.status())
	}
	_, err := fmt.Fprintf(w, "scenarios=%d passed=%d failed=%d inconclusive=%d not_run=%d %s\n",
		len(s.jobs), count[passed], count[failed], count[inconclusive], count[couldNotRun], statusWords[worst])
	return err
}

func (s *suite) sections() (all []summary.Section) {
	for _, j := range s.jobs {
		if j.err != nil {
			all = append(all, summary.Error(j.name, j.err))
		} else {
			all = append(all, j.found.section(j.title()))
		}
	}
	return all
}

func (s *suite) writeBenchmarks(w io.Writer) (err error) {
	for _, j := range s.jobs {
		for _, r := range j.found.runs {
			err = errors.Join(err, r.WriteBenchmark(w))
		}
	}
	return err
}

func (j *job) status() status {
	if j.err != nil {
		return couldNotRun
	}
	return statusOf[j.found.verdict]
}

// title names what was judged, so that the PASS of a fix is not taken for the scenario's.
func (j *job) title() string {
	if len(j.found.set) == 0 {
		return j.name
	}
	return j.name + " with " + strings.Join(j.found.set, ", ")
}

// label quotes a title that would break its line.
func (j *job) label() string {
	title := j.title()
	if strings.ContainsFunc(title, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.Quote(title)
	}
	return title
}

// blame names the job in an error that does not.
func (j *job) blame() error {
	if strings.Contains(j.err.Error(), j.name) {
		return j.err
	}
	return fmt.Errorf("%s: %w", j.label(), j.err)
}
