// Package process runs a user's command as a group of processes that can be signalled
// together, and that does not outlive this one.
//
// The command writes to a terminal, because most languages buffer any other output, and
// SIGKILL would then lose lines that the program had already printed.
package process

import (
	"fmt"
)

// Config is a command to start.
type Config struct {
	Command []string // the program and its arguments
	Env     []string

	// Line is given each line of output and error output, without terminal escapes.
	// Calls do not overlap, and it must not keep the bytes.
	Line func([]byte)
}

// Exit is how a command's first process ended.
type Exit struct {
	Status int    // -1 after a signal
	Signal string // such as SIGKILL
}

func (e Exit) String() string {
	if e.Signal != "" {
		return "by " + e.Signal
	}
	return fmt.Sprint("with status ", e.Status)
}
