//go:build pressure

package pressurelab_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/labtest"
)

// This is the only test that "-run Sustained" matches. It takes two and a half minutes.
func TestSustainedOverloadIsSurvivedOnTheRealClock(t *testing.T) {
	r := labtest.Run(t, labtest.Profile(t, "sustained-60s"))
	fmt.Print(text(t, r))

	overload := stats(t, r, "overload", "slow_c")
	assert.InEpsilon(t, 920, float64(overload.Completed)/30, 0.02, "completions a second")
	assert.InEpsilon(t, 122_400, overload.QueueEnd, 0.02, "backlog")
}
