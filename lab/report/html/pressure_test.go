//go:build pressure

package html_test

import (
	"flag"
	"os"
	"slices"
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
	b.open(r, phone)
	assert.True(t, b.fitsItsWidth())
	b.do(chromedp.EmulateViewport(desk, tall))
	b.point(1805.0 / 3600) // a pixel is nearly four seconds wide
	assert.Contains(t, b.texts("figcaption li"), "at end999,999")
}

func TestTheReferenceProfileShowsItsBacklogAtTheEndOfOverload(t *testing.T) {
	r := simulate(t, "sustained-60s")
	overload, _ := r.Phase("overload")
	b := newBrowser(t)
	b.open(r, desk)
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

func TestDraggingZoomsAndADoubleClickGoesBack(t *testing.T) {
	b := newBrowser(t)
	b.open(eventful(t, "x"), desk)
	b.point(0.5)
	b.mouse("mousePressed", 0.5, chromedp.ButtonLeft, chromedp.ClickCount(1))
	b.mouse("mouseMoved", 0.7, chromedp.ButtonLeft)
	b.mouse("mouseReleased", 0.7, chromedp.ButtonLeft, chromedp.ClickCount(1))
	b.point(0.05)
	assert.Contains(t, b.texts("#moment")[0], "25 s to 26 s")
	assert.Equal(t, []string{"phase x"}, b.texts(".lane.phase > *"))

	b.mouse("mousePressed", 0.05, chromedp.ButtonLeft, chromedp.ClickCount(2))
	b.mouse("mouseReleased", 0.05, chromedp.ButtonLeft, chromedp.ClickCount(2))
	b.point(0.05)
	assert.Equal(t, []string{"2 s to 3 s · baseline"}, b.texts("#moment"))
}

func TestChoosingASubscriberShowsItsLines(t *testing.T) {
	b := newBrowser(t)
	r := crowd(t, 2, "1s")
	spike(r, 0, "s2", func(s *report.Sample) { s.Queue = 70 })
	b.open(r, desk)
	b.do(chromedp.SendKeys(chromedp.CSS("select"), "s2"))
	b.point(0.5)
	assert.Contains(t, b.texts("figcaption li"), "at end70")
}

func TestNoTwoLinesOrOutcomesDifferByColourAlone(t *testing.T) {
	b := newBrowser(t)
	b.open(eventful(t, "x"), desk)
	shapes := ask[[][]string](b, `[...document.querySelectorAll('figure')].map(f =>
		[...f.querySelectorAll('path')].map(p => p.style.strokeWidth + '/' + p.style.strokeDasharray))`)
	// A pattern counts by its geometry, and a plain fill by how dark it is.
	shapes = append(shapes, ask[[]string](b, `[...document.querySelectorAll('.bar i')].map(e => {
		const { backgroundImage, backgroundColor } = getComputedStyle(e);
		const pen = document.createElement('canvas').getContext('2d');
		pen.fillStyle = backgroundColor;
		pen.fillRect(0, 0, 1, 1);
		const [, green, , alpha] = pen.getImageData(0, 0, 1, 1).data;
		return backgroundImage.replace(/rgba?\(.*?\)/g, '') + (alpha ? green >> 6 : '');
		})`))
	require.Len(t, shapes, 6)
	require.Len(t, shapes[5], 9)
	for _, set := range shapes {
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(set))), len(set), "%q", set)
	}
}

func TestATapGivesValuesOnATouchScreen(t *testing.T) {
	b := newBrowser(t)
	b.open(eventful(t, "x"), phone)
	b.do(chromedp.EmulateViewport(phone, tall, chromedp.EmulateMobile, chromedp.EmulateTouch))
	b.do(chromedp.TapXY(b.spot(0.11)))
	b.do(chromedp.WaitReady(chromedp.CSS("#moment:not(:empty)")))
	assert.Equal(t, []string{"5 s to 6 s · baseline"}, b.texts("#moment"))
}
