package meter

import "time"

// Level follows a quantity that changes in steps, such as a queue's length.
type Level struct {
	value int64
	since time.Duration
	area  float64 // value times nanoseconds
}

// Set changes the value at an instant.
func (l *Level) Set(at time.Duration, value int64) {
	if value != l.value {
		l.accrue(at)
		l.value = value
	}
}

func (l *Level) accrue(at time.Duration) {
	l.area += float64(float64(l.value) * float64(at-l.since))
	l.since = at
}

// Value returns the current value.
func (l *Level) Value() int64 { return l.value }

// Cut returns the area under the value since the last cut, in nanoseconds.
func (l *Level) Cut(at time.Duration) float64 {
	l.accrue(at)
	area := l.area
	l.area = 0
	return max(0, area)
}

// Area is Cut for a level that is never cut.
func (l *Level) Area(at time.Duration) float64 {
	return l.area + float64(float64(l.value)*float64(at-l.since))
}
