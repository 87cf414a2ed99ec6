package html_test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/report"
)

func TestReadingTheChartsInABrowser(t *testing.T) {
	tab := newBrowser(t)
	r := eventful(t, "x")
	spike(r, 25, "subscriber x", func(s *report.Sample) {
		*s = report.Sample{ArrivalRate: 5000, CompletionRate: 920, Queue: 122_400, QueuePredicted: new(122_399.6),
			Completed: 920, AgeP50: 0.25, AgeP99: 24_100, AgeMax: 25_000, Staleness: 4000, MailboxBytes: 1536}
	})
	page, whole := write(t, r), []float64{0, 50}

	tab.run("pointing at one chart gives that window's values in all", func(t *testing.T, b browser) {
		b.open(page, desk)
		b.point(25.1 / 50) // nearer to the end of the window before
		assert.Equal(t, "25 s to 26 s · phase x · controlled mode · fault x", b.moment())
		assert.Equal(t, []string{
			"arrivals5,000", "completions920", "at end122,400", "predicted122,400",
			"p500.25 ms", "p9924.1 s", "max25 s", "p99 limit500 ms", "oldest unserved update4 s", "limit6 s", "mailbox1.5 KiB", "process heap3 MiB",
		}, b.readouts())

		b.point(-0.02)
		assert.Empty(t, b.moment())
	})

	tab.run("every chart has a time axis", func(t *testing.T, b browser) {
		b.open(page, phone)
		axes := ask[[][]string](b, "charts.map(({ plot }) => plot.axes[0]._values)")
		assert.Len(t, axes, 5)
		for _, ticks := range axes {
			assert.Contains(t, ticks, "20 s")
		}
	})

	tab.run("dragging zooms, and a double click or the button goes back", func(t *testing.T, b browser) {
		b.open(page, desk)
		drag := func() {
			b.mouse("mousePressed", 0.5, chromedp.ButtonLeft, chromedp.ClickCount(1))
			b.mouse("mouseMoved", 0.7, chromedp.ButtonLeft)
			b.mouse("mouseReleased", 0.7, chromedp.ButtonLeft, chromedp.ClickCount(1))
			assert.InDeltaSlice(t, []float64{25, 35}, b.shown(), 0.1)
		}
		drag()
		assert.Equal(t, []string{"phase x"}, b.texts(".lane.phase > *"))
		b.mouse("mousePressed", 0.05, chromedp.ButtonLeft, chromedp.ClickCount(2))
		b.mouse("mouseReleased", 0.05, chromedp.ButtonLeft, chromedp.ClickCount(2))
		assert.Equal(t, whole, b.shown())

		drag()
		b.do(chromedp.Click(chromedp.CSS("#zoom-reset")))
		assert.Equal(t, whole, b.shown())
	})

	tab.run("the keyboard alone reads, zooms and resets", func(t *testing.T, b browser) {
		b.open(page, desk)
		b.tabTo(".u-over")
		b.press(kb.Home)
		for range 2 {
			b.do(chromedp.KeyEvent(kb.ArrowRight, chromedp.KeyModifiers(chromedp.ModifierShift)))
		}
		b.press(kb.ArrowRight, kb.ArrowRight, kb.ArrowRight, kb.ArrowRight, kb.ArrowRight, kb.ArrowRight, kb.ArrowLeft)
		assert.Contains(t, b.readouts(), "at end122,400")
		assert.Equal(t, "25 s to 26 s · phase x · controlled mode · fault x, arrivals 5,000, completions 920",
			ask[string](b, "document.activeElement.ariaValueText"), "what a screen reader says")

		b.press("+")
		assert.Equal(t, []float64{13, 38}, b.shown())
		b.press(kb.End)
		assert.Equal(t, []float64{25, 50}, b.shown(), "the charts follow the window that is read")
		b.press(kb.Escape)
		assert.Equal(t, whole, b.shown())

		b.tabTo("#zoom-in")
		b.press(kb.Enter)
		assert.Equal(t, []float64{25, 50}, b.shown())
		b.tabTo("#zoom-reset")
		b.press(kb.Enter)
		assert.Equal(t, whole, b.shown())
	})

	tab.run("Shift+Tab brings a chart out from under the ruler", func(t *testing.T, b browser) {
		b.open(page, desk)
		b.tabTo("figure:last-child .u-over")
		ask[any](b, "document.activeElement.closest('figure').previousSibling.scrollIntoView() ?? 0")
		for range 4 {
			b.do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(chromedp.ModifierShift)))
			assert.GreaterOrEqual(t, ask[float64](b, "document.activeElement.closest('figure').getBoundingClientRect().top"),
				ask[float64](b, "document.querySelector('.ruler').getBoundingClientRect().bottom")-1)
		}
	})

	tab.run("the + button zooms to the window that was clicked", func(t *testing.T, b browser) {
		b.open(page, desk)
		b.mouse("mousePressed", 35.5/50, chromedp.ButtonLeft, chromedp.ClickCount(1))
		b.mouse("mouseReleased", 35.5/50, chromedp.ButtonLeft, chromedp.ClickCount(1))
		b.point(0.1)
		b.do(chromedp.Click(chromedp.CSS("#zoom-in")))
		assert.Equal(t, []float64{23, 48}, b.shown())
	})

	tab.run("a finger that scrolls the page leaves the reading alone", func(t *testing.T, b browser) {
		b.open(page, phone)
		b.touch([]spot{{0, 0.11, 0.5}})
		b.touch([]spot{{0, 0.7, 0.9}}, []spot{{0, 0.7, 0.5}}, []spot{{0, 0.7, 0.1}})
		assert.Equal(t, "5 s to 6 s · baseline", b.moment())
	})

	tab.run("a tap reads a window, and the values stay when the finger lifts", func(t *testing.T, b browser) {
		b.open(page, phone)
		b.touch([]spot{{0, 0.11, 0.5}})
		assert.Equal(t, "5 s to 6 s · baseline", b.moment())
	})

	tab.run("a tap beside a peak that is narrower than a finger reads the peak", func(t *testing.T, b browser) {
		r := crowd(t, 1, "10m")
		spike(r, 300, "s1", func(s *report.Sample) { s.Queue = 122_401 })
		b.open(write(t, r), phone)
		b.touch([]spot{{1, 0.53, 0.1}})
		assert.Contains(t, b.readouts(), "at end122,401")
	})

	tab.run("one finger drags out a stretch, and two pinch", func(t *testing.T, b browser) {
		b.open(page, phone)
		b.touch([]spot{{0, 0.2, 0.5}}, []spot{{0, 0.4, 0.5}}, []spot{{0, 0.6, 0.5}})
		assert.InDeltaSlice(t, []float64{10, 30}, b.shown(), 0.5)

		b.touch([]spot{{0, 0.4, 0.5}, {0, 0.6, 0.5}}, []spot{{0, 0.3, 0.5}, {0, 0.7, 0.5}}, []spot{{0, 0.1, 0.5}, {0, 0.9, 0.5}})
		assert.InDeltaSlice(t, []float64{17.5, 22.5}, b.shown(), 0.5)
	})

	tab.run("a name in the diagram leads to that subscriber's charts", func(t *testing.T, b browser) {
		b.open(write(t, shop(t, "")), desk)
		b.tabTo(".box button")
		b.press(kb.Enter)
		assert.Equal(t, []string{"billing"}, b.texts("select:focus option:checked"))
		b.point(13.5 / 30)
		assert.Equal(t, "13 s to 14 s · sale · rebalance", b.moment())
		assert.Subset(t, b.readouts(), []string{"deliveries190", "completions100", "at end780", "peak810", "worst partition650"})
	})

	tab.run("a comparison reads both runs at once", func(t *testing.T, b browser) {
		b.open(compared(t, r, eventful(t, "x")), desk)
		b.point(25.5 / 50)
		assert.Subset(t, b.readouts(), []string{"old at end122,400", "at end1", "old p9924.1 s", "p992 ms"})
	})

	tab.run("after Back and a reload the charts are those of the subscriber in the list", func(t *testing.T, b browser) {
		r := crowd(t, 2, "1s")
		spike(r, 0, "s2", func(s *report.Sample) { s.Queue = 70 })
		b.open(write(t, r), desk)
		b.tabTo("select")
		b.press(kb.ArrowDown)
		for _, leave := range [][]chromedp.Action[chromedp.Void]{nil, {chromedp.Navigate("about:blank"), chromedp.NavigateBack()}, {chromedp.Reload()}} {
			b.do(leave...)
			b.point(0.5)
			assert.Equal(t, []string{"s2"}, b.texts("option:checked"))
			assert.Contains(t, b.readouts(), "at end70")
		}
	})
}
