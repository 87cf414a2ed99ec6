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

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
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
		chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it does not start otherwise
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"),
		chromedp.Flag("hide-scrollbars", true),
	)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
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

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

const desk, phone, tall = 1100, 360, 600 // in pixels

func (b browser) open(r *report.Report, width int64) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "report.html")
	require.NoError(b.t, os.WriteFile(path, []byte(write(b.t, r)), 0o600))
	b.do(chromedp.EmulateViewport(width, tall), chromedp.Navigate((&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()))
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

// spot brings the first chart into view, and returns the place at a share of its width.
func (b browser) spot(share float64) (x, y float64) {
	b.t.Helper()
	box := ask[struct{ X, Y, Width float64 }](b, `(chart => {
		chart.scrollIntoView({ block: 'nearest' });
		return chart.getBoundingClientRect().toJSON();
	})(document.querySelector('.u-over'))`)
	return box.X + share*box.Width, box.Y + 60
}

func (b browser) mouse(action input.DispatchMouseEventType, share float64, options ...chromedp.MouseOption) {
	b.t.Helper()
	x, y := b.spot(share)
	b.do(chromedp.MouseEvent(action, x, y, options...))
}

func (b browser) point(share float64) { b.mouse("mouseMoved", share) }

func (b browser) fitsItsWidth() bool {
	return ask[bool](b, "document.documentElement.scrollWidth <= innerWidth")
}

// One test, since starting a browser costs more than all that follows.
func TestThePageInABrowser(t *testing.T) {
	tab := newBrowser(t)
	run := func(name string, test func(*testing.T, browser)) {
		t.Run(name, func(t *testing.T) { test(t, browser{t, tab.ctx}) })
	}

	run("pointing at one chart gives that window's values in all five", func(t *testing.T, b browser) {
		r := eventful(t, "x")
		spike(r, 25, "subscriber x", func(s *report.Sample) {
			*s = report.Sample{ArrivalRate: 5000, CompletionRate: 920, Queue: 122_400, QueuePredicted: new(122_399.6),
				Completed: 920, AgeP50: 0.25, AgeP99: 24_100, AgeMax: 25_000, Staleness: 4000, MailboxBytes: 1536}
		})
		b.open(r, desk)
		b.point(25.1 / 50) // nearer to the end of the window before
		assert.Equal(t, []string{"25 s to 26 s · phase x · controlled mode · fault x"}, b.texts("#moment"))
		assert.Equal(t, []string{
			"arrivals5,000", "completions920", "at end122,400", "predicted122,400",
			"p500.25 ms", "p9924.1 s", "max25 s", "p99 limit500 ms", "oldest unserved update4 s", "limit6 s", "mailbox1.5 KiB", "process heap3 MiB",
		}, b.texts("figcaption li"))

		b.point(-0.02)
		assert.Equal(t, []string{""}, b.texts("#moment"))
	})

	run("names stay text", func(t *testing.T, b browser) {
		b.open(eventful(t, hostile), desk)
		b.point(0.5)
		for selector, name := range map[string]string{
			"title": "scenario", "h1": "scenario", "option": "subscriber", "#moment": "fault", ".lane.phase": "phase",
			".unmet": "detail", "#fates": "class", "#tenants": "tenant", "#environment": "description",
		} {
			assert.Contains(t, b.texts(selector)[0], name+" "+hostile, selector)
		}
		assert.Contains(t, ask[string](b, "document.querySelector('.lane.fault > *').title"), hostile)
		assert.False(t, ask[bool](b, "'pwned' in window || document.images.length > 0"))
	})

	run("a phone's width holds the longest names", func(t *testing.T, b browser) {
		b.open(eventful(t, strings.Repeat("W", 200)), desk)
		b.do(chromedp.EmulateViewport(phone, tall))
		b.point(0.5)
		assert.True(t, b.fitsItsWidth())
		assert.Greater(t, ask[float64](b, "document.querySelector('.u-over').clientWidth"), 0.7*phone)
	})

}
