//go:build pressure

package study_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/labtest"
)

func TestAdviceCuresEveryProfileThatFails(t *testing.T) {
	for _, name := range []string{"work-queue", "rebalance", "retry-storm", "pipeline", "shared-pool"} {
		t.Run(name, func(t *testing.T) {
			assert.Contains(t, advised(t, labtest.Profile(t, name)), "cost: ")
		})
	}
}
