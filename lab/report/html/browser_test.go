package html_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func chromium(t *testing.T) string {
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const missing = "this test needs Chromium: install it (apt-get install chromium), or set CHROMIUM to its path"
	if os.Getenv("CI") == "true" {
		t.Fatal(missing)
	}
	t.Skip(missing)
	return ""
}

// browser is a tab of a headless Chromium. Its test fails if a page throws, logs
// an error, or asks for anything but its own file.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium(t)),
		chromedp.WSURLReadTimeout(2*time.Minute), // a busy machine is slow to start it
		chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it does not start otherwise
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"),
		chromedp.Flag("hide-scrollbars", true),
	)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	var mu sync.Mutex
	var complaints []string
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			complaints = append(complaints, e.ExceptionDetails.Exception.Description)
		case *log.EventEntryAdded:
			if e.Entry.Level == "error" {
				complaints = append(complaints, e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if e.Request.URL != e.DocumentURL && !strings.HasPrefix(e.Request.URL, "data:") {
				complaints = append(complaints, "asked for "+e.Request.URL)
			}
		}
	}))
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(t, complaints)
	})
	return browser{t, ctx}
}

// run is a subtest in the same tab, since starting a browser costs more than most do.
func (b browser) run(name string, test func(*testing.T, browser)) {
	b.t.Run(name, func(t *testing.T) { test(t, browser{t, b.ctx}) })
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

const desk, phone, paper, tall = 1100, 360, 717, 600 // in pixels; paper is A4 inside its margins

// open shows a page on a screen, which takes touches if it is a phone's.
func (b browser) open(page string, width int64) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "report.html")
	require.NoError(b.t, os.WriteFile(path, []byte(page), 0o600))
	b.medium("screen")
	b.resize(width)
	b.do(chromedp.Navigate((&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()))
}

func (b browser) resize(width int64) {
	b.t.Helper()
	if width == phone {
		b.do(chromedp.EmulateViewport(width, tall, chromedp.EmulateTouch))
	} else {
		b.do(chromedp.EmulateViewport(width, tall))
	}
}

func (b browser) medium(name string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: name})
	require.NoError(b.t, err)
}

// ask evaluates an expression once the page has drawn what it had pending.
func ask[T any](b browser, expression string, values ...any) T {
	b.t.Helper()
	settled := "new Promise(go => setTimeout(() => requestAnimationFrame(go))).then(() => " + fmt.Sprintf(expression, values...) + ")"
	answer, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](settled, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err)
	return answer
}

func (b browser) texts(selector string) []string {
	b.t.Helper()
	return ask[[]string](b, "[...document.querySelectorAll(%q)].map(e => e.textContent)", selector)
}

// readouts are the legends' entries, each with its value if a window is being read.
func (b browser) readouts() []string { return b.texts("#charts figcaption li") }

func (b browser) moment() string { return b.texts("#moment")[0] }

// spot is a place on one of the charts, as shares of its width and of its height from the top.
type spot struct {
	chart        int
	across, down float64
}

// locate brings a spot into view, and returns its pixel.
func (b browser) locate(s spot) (x, y float64) {
	b.t.Helper()
	box := ask[struct{ X, Y, Width, Height float64 }](b, `(chart => {
		chart.scrollIntoView({ block: 'end' });
		return chart.getBoundingClientRect().toJSON();
	})(document.querySelectorAll('.u-over')[%d])`, s.chart)
	return box.X + s.across*box.Width, box.Y + s.down*box.Height
}

func (b browser) mouse(action input.DispatchMouseEventType, share float64, options ...chromedp.MouseOption) {
	b.t.Helper()
	x, y := b.locate(spot{across: share, down: 0.6})
	b.do(chromedp.MouseEvent(action, x, y, options...))
}

func (b browser) point(share float64) { b.mouse("mouseMoved", share) }

// touch puts fingers on the first places, moves them to each of the next, and lifts them.
func (b browser) touch(places ...[]spot) {
	b.t.Helper()
	action := input.DispatchTouchEventTypeTouchStart
	for _, spots := range append(places, nil) {
		fingers := []*input.TouchPoint{}
		for i, s := range spots {
			x, y := b.locate(s)
			fingers = append(fingers, &input.TouchPoint{X: x, Y: y, ID: new(float64(i))})
		}
		if spots == nil {
			action = input.DispatchTouchEventTypeTouchEnd
		}
		_, err := chromedp.Call(b.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: action, TouchPoints: fingers})
		require.NoError(b.t, err)
		action = input.DispatchTouchEventTypeTouchMove
	}
}

func (b browser) press(keys ...string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

// tabTo presses Tab until an element has the focus.
func (b browser) tabTo(selector string) {
	b.t.Helper()
	for range 30 {
		if b.press(kb.Tab); ask[bool](b, "document.activeElement.matches(%q)", selector) {
			return
		}
	}
	b.t.Fatalf("Tab never reaches %s", selector)
}

// shown returns the seconds between which each chart is drawn, and requires that they agree.
func (b browser) shown() []float64 {
	b.t.Helper()
	all := ask[[][]float64](b, "charts.map(({ plot }) => [plot.scales.x.min, plot.scales.x.max])")
	for _, stretch := range all {
		require.Equal(b.t, all[0], stretch)
	}
	return all[0]
}

// cutOff describes whatever reaches past the page's edge, or does not fit the box that clips it.
func (b browser) cutOff() []string {
	b.t.Helper()
	return ask[[]string](b, `[...document.querySelectorAll('html, main *')].filter(e => {
		const { left, right } = e.getBoundingClientRect();
		const clips = e === document.documentElement || getComputedStyle(e).overflowX !== 'visible' && !e.matches('select, svg');
		return e.checkVisibility() && (left < -1 || right > innerWidth + 1 || clips && e.scrollWidth > e.clientWidth + 1);
	}).map(e => e.outerHTML.slice(0, 100))`)
}
