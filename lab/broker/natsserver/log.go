package natsserver

import (
	"fmt"

	"github.com/pressurelab/pressurelab/lab/internal/store/disk"
)

// A log passes on the two things that the server has no other way to say.
type log struct {
	fatal chan error // why it did not start
	full  chan error // that a write found no room
}

func newLog() log { return log{make(chan error, 1), make(chan error, 1)} }

func (l log) Fatalf(format string, v ...any) { offer(l.fatal, fmt.Errorf(format, v...)) }

func (l log) Errorf(format string, v ...any) {
	if err := fmt.Errorf(format, v...); disk.Full(err) {
		offer(l.full, err)
	}
}

func (log) Warnf(string, ...any)   {}
func (log) Noticef(string, ...any) {}
func (log) Debugf(string, ...any)  {}
func (log) Tracef(string, ...any)  {}

func offer(first chan<- error, err error) {
	select {
	case first <- err:
	default:
	}
}
