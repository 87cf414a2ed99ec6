package timeline

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestADelayReleasesEachValueItsLengthAfterItWasAdded(t *testing.T) {
	var line Timeline
	released, delay := map[string]time.Duration{}, Delay[string]{Length: 10}
	delay.Timer.Ring = func() { delay.Release(&line, func(value string) { released[value] = line.At }) }
	for at, value := range []string{"spent", "first", "second"} {
		line.CatchUp(time.Duration(at))
		delay.Add(&line, value)
	}
	delay.DropWhile(func(value string) bool { return value != "first" })
	assert.Equal(t, []string{"first", "second"}, slices.Collect(delay.All))

	line.CatchUp(100)
	assert.Equal(t, map[string]time.Duration{"first": 11, "second": 12}, released)
	assert.Equal(t, Never, line.Next())
}
