package workqueue

import (
	"context"
	"fmt"
	"strings"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
)

// unmet is a broker's refusal of what a run needs. The connection is sound.
type unmet []string

func (u unmet) Error() string { return "the run would need " + strings.Join(u, " and ") }

// Need is given the broker's answer to something that a run will ask of it later, or only
// at its end. name is the command or the permission, as the broker's manual has it. A Broker's
// Open and Create ask before they make anything, and in a way that changes nothing, so that
// a missing permission stops the run before it starts.
func Need(name string, answer error) error {
	if answer == nil {
		return nil
	}
	return unmet{fmt.Sprintf("%s (%s)", name, adapter.Why(answer))}
}

// Preflight tries each need in turn, and names all that were refused, so that they can be
// granted together. try returns what Need does.
func Preflight[T any](ctx context.Context, needs []T, try func(T) error) error {
	var refused unmet
	for _, need := range needs {
		one, _ := try(need).(unmet)
		if refused = append(refused, one...); ctx.Err() != nil {
			break
		}
	}
	if len(refused) > 0 {
		return refused
	}
	return ctx.Err()
}
