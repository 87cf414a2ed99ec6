// Package generate draws scenarios at random, for property tests with rapid. What it draws
// may break a rule of scenarios, and changes from release to release.
package generate

import (
	"time"

	"pgregory.net/rapid"
)

const ms = time.Millisecond

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func rarely(t *rapid.T, label string) bool { return oneOf(t, label, false, false, false, true) }

func millis(t *rapid.T, label string, least, most int) time.Duration {
	return time.Duration(rapid.IntRange(least, most).Draw(t, label)) * ms
}
