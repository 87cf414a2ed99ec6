//go:build pressure

package html_test

import (
	"flag"
	"os"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

var screenshot = flag.String("screenshot", "", "save a picture of the reference profile's page in this PNG file")

func TestAThousandSubscribersForAnHourMakeASmallPageThatFitsAPhone(t *testing.T) {
	r := crowd(t, 1000, "1h")
	// Figures of full length, since the size of the page is at stake.
	for name := range r.Windows[0].Subscribers {
		r.Windows[0].Subscribers[name] = report.Sample{Completed: 1, ArrivalRate: 5012.345, CompletionRate: 919.963, Queue: 122_400,
			QueuePredicted: new(122_401.1), AgeP50: 12_345.678, AgeP99: 23_456.789, AgeMax: 24_567.891, Staleness: 24_567.891, MailboxBytes: 25_000_000}
	}
	lose(r, "s900", 1)
	spike(r, 1803, "s900", func(s *report.Sample) { s.Queue = 999_999 })
	assert.Less(t, len(write(t, r)), 1_250_000)

	b := newBrowser(t)
	b.open(write(t, r), phone)
	assert.Empty(t, b.cutOff())
	b.do(chromedp.EmulateViewport(desk, tall))
	b.point(1805.0 / 3600) // a pixel is nearly four seconds wide
	assert.Contains(t, b.texts("figcaption li"), "at end999,999")
}

func TestTheReferenceProfileShowsItsBacklogAtTheEndOfOverload(t *testing.T) {
	r := simulate(t, "sustained-60s")
	overload, _ := r.Phase("overload")
	b := newBrowser(t)
	b.open(write(t, r), phone)
	b.touch([]spot{{1, 87.0 / 145, 0.08}}) // a little past the peak, where the line has fallen
	assert.Regexp(t, `(at end|peak)122,40\d`, b.readouts())

	b.open(write(t, r), desk)
	b.point(float64((overload.End - 500) / r.Windows[len(r.Windows)-1].End))

	assert.Equal(t, []string{"84 s to 85 s · overload"}, b.texts("#moment"))
	assert.Contains(t, b.texts("figcaption li"), "at end"+layout.Count(overload.Subscribers["slow_c"].QueueEnd))

	if *screenshot != "" {
		b.do(chromedp.EmulateViewport(desk, ask[int64](b, "Math.ceil(document.querySelector('#conservation').offsetTop) - 20")))
		b.point(107.5 / 145)
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(*screenshot, picture, 0o644))
	}
}
