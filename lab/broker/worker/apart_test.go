package worker

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestWhatWouldCrossProcessesIsRefusedWithItsReason(t *testing.T) {
	apart := func(profile string) error {
		s, err := scenario.Profile(profile)
		require.NoError(t, err)
		s, err = s.Resolve()
		require.NoError(t, err)
		return checkApart(s)
	}
	assert.ErrorContains(t, apart("pipeline"), "from a stage")
	assert.ErrorContains(t, apart("retry-storm"), "has resend")
	assert.ErrorContains(t, apart("work-queue"), "stay in one process")
	assert.NoError(t, apart("shared-pool"), "its subscribers go to one worker")
}
