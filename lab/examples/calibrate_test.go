//go:build pressure

package examples_test

import (
	"context"
	"crypto/sha256"
	"testing"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
)

func TestTheIndexerSurvivesTheReferenceOverload(t *testing.T) {
	s := labtest.Profile(t, "sustained-60s")
	handler := lab.WithHandler("slow_c", func(ctx context.Context, e lab.Event) error {
		for range 2000 { // your code
			sha256.Sum256(e.Payload)
		}
		return nil
	})

	labtest.Calibrate(t, &s, "slow_c", handler, 500) // at least 500 events a second
	r, err := lab.Simulate(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	t.Log(r.Verdict, r.Unmet())
}
