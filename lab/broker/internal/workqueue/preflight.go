package workqueue

import (
	"context"
	"fmt"
	"strings"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
)

// Need is something that a run will ask of its broker later, or only at its end.
type Need struct {
	Name string                          // the command or the permission, as the broker's manual has it
	Try  func(ctx context.Context) error // asks for it now, in a way that changes nothing
}

// unmet is a broker's refusal of what a run needs. The connection is sound.
type unmet []string

func (u unmet) Error() string { return "the run would need " + strings.Join(u, " and ") }

// Preflight is for a Broker's Open and Create to call before they make anything, so that
// a missing permission stops the run before it starts. Its error names every need that
// was refused, so that they can be granted together.
func Preflight(ctx context.Context, needs ...Need) error {
	var refused unmet
	for _, need := range needs {
		if err := need.Try(ctx); err != nil {
			refused = append(refused, fmt.Sprintf("%s (%s)", need.Name, adapter.Why(err)))
		}
		if ctx.Err() != nil {
			break
		}
	}
	if len(refused) > 0 {
		return refused
	}
	return ctx.Err()
}
