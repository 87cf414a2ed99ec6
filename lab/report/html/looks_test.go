package html_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
)

func TestHowThePageLooksInABrowser(t *testing.T) {
	tab := newBrowser(t)
	long := strings.Repeat("W", 200)
	pages := map[string]string{
		"short names":              write(t, eventful(t, "x")),
		"long names":               write(t, eventful(t, long)),
		"a pipeline":               write(t, shop(t, "")),
		"a pipeline of long names": write(t, shop(t, long)),
		"three stages":             write(t, chain(t, 3)),
		"sixteen stages":           write(t, chain(t, 16)),
		"two runs":                 compared(t, eventful(t, "x"), eventful(t, long)),
	}
	for name, page := range pages {
		tab.run("nothing is cut off on a phone or on paper: "+name, func(t *testing.T, b browser) {
			b.open(page, desk)
			ask[any](b, "document.querySelectorAll('details').forEach(d => d.open = true) ?? 0")
			assert.True(t, ask[bool](b, "document.documentElement.scrollWidth <= innerWidth"))
			b.resize(phone)
			b.point(0.5)
			assert.Empty(t, b.cutOff())
			assert.Greater(t, ask[float64](b, "document.querySelector('.u-over').clientWidth"), 0.7*phone)

			// A browser announces printing while the page still has the screen's width.
			b.resize(desk)
			ask[bool](b, "dispatchEvent(new Event('beforeprint'))")
			b.medium("print")
			b.resize(paper)
			assert.Empty(t, b.cutOff())
		})
	}

	tab.run("a name that does not fit its place is spelt out in another", func(t *testing.T, b browser) {
		b.open(pages["long names"], phone)
		assert.Contains(t, b.texts("#key li"), "1 phase "+long)
		assert.Equal(t, []string{"baseline", "1"}, b.texts(".lane.phase > *"))
		assert.Equal(t, []string{"subscriber " + long}, b.texts("#whose"))
	})

	tab.run("a long readout moves nothing", func(t *testing.T, b browser) {
		b.open(pages["long names"], phone)
		const top = "document.querySelector('#charts').offsetTop"
		before := ask[int](b, top)
		b.point(0.5)
		assert.Contains(t, b.moment(), long)
		assert.Equal(t, before, ask[int](b, top))
	})

	tab.run("marks that would overlap are joined, and have a key", func(t *testing.T, b browser) {
		r := crowd(t, 1, "100s")
		for _, at := range []report.Millis{10_000, 10_100, 10_200, 50_000, 100_000} {
			r.Incidents = append(r.Incidents, report.Incident{At: at - 1, Until: at, What: "a member joined", Kind: report.Rebalance})
		}
		b.open(write(t, r), phone)
		assert.Equal(t, []string{"1", "2", "2"}, b.texts(".lane.rebalance > *"))
		assert.Equal(t, []string{"1 a member joined (3 marks)", "2 a member joined"}, b.texts("#key li"))
		assert.Equal(t, []string{"rebalance: begins or ends"}, b.texts("#backdrop li"))
		assert.Empty(t, b.cutOff())
	})

	tab.run("the diagram breaks no word", func(t *testing.T, b browser) {
		for _, page := range []string{pages["a pipeline"], pages["three stages"]} {
			b.open(page, 900)
			assert.Empty(t, ask[[]string](b, `[...document.querySelectorAll('.box *')].flatMap(e => [...e.childNodes]).flatMap(text =>
				[...(text.data ?? '').matchAll(/\w+/g)].filter(word => {
					const range = new Range();
					range.setStart(text, word.index);
					range.setEnd(text, word.index + word[0].length);
					return range.getClientRects().length > 1;
				}).map(word => word[0]))`))
		}
	})

	tab.run("the page of a check fits a phone, and a program's output stays text", func(t *testing.T, b browser) {
		b.open(checked(t, hostile+long), phone)
		ask[any](b, "document.querySelectorAll('details').forEach(d => d.open = true) ?? 0")
		assert.Empty(t, b.cutOff())
		assert.Contains(t, b.texts(".output li"), "said "+hostile+long)
		assert.False(t, ask[bool](b, "'pwned' in window || document.images.length > 0"))
	})

	tab.run("printing leaves the screen as it was", func(t *testing.T, b browser) {
		b.open(pages["short names"], desk)
		const width = "document.querySelector('.u-over').clientWidth"
		before := ask[int](b, width)
		_, err := chromedp.Run(b.ctx, chromedp.PrintToPDF())
		require.NoError(t, err)
		assert.Equal(t, before, ask[int](b, width))
	})

	tab.run("a chart with nothing to show is left out", func(t *testing.T, b browser) {
		b.open(write(t, made(t, "{classes: [{name: c, kind: command}], subscribers: [{name: s}], phases: [{name: p, duration: 2s, rate: 100}]}")), desk)
		assert.Equal(t, []string{"Events a second", "Queue", "Age, log scale", "Memory"}, b.texts("#charts h3"))
	})

	tab.run("names stay text", func(t *testing.T, b browser) {
		b.open(write(t, eventful(t, hostile)), desk)
		b.point(0.5)
		for selector, name := range map[string]string{
			"title": "scenario", "h1": "scenario", "option": "subscriber", "#moment": "fault", ".lane.phase": "phase",
			".unmet": "detail", "#fates": "class", "#tenants": "tenant", "#environment": "description",
		} {
			assert.Contains(t, b.texts(selector)[0], name+" "+hostile, selector)
		}
		assert.Contains(t, ask[string](b, "document.querySelector('.lane.fault > *').title"), hostile)
		const harmed = "'pwned' in window || document.images.length > 0"
		assert.False(t, ask[bool](b, harmed))

		b.open(write(t, shop(t, hostile)), desk)
		for selector, name := range map[string]string{".box.topic": "orders", ".box.subscriber": "db", ".box.cause": "archive", ".unmet b": "archive", ".members": "billing", ".partitions": "sale"} {
			assert.Contains(t, b.texts(selector)[0], name+hostile, selector)
		}
		assert.False(t, ask[bool](b, harmed))

		b.open(compared(t, eventful(t, "x"), eventful(t, hostile)), desk)
		assert.Contains(t, b.texts("h1")[0], hostile)
		assert.False(t, ask[bool](b, harmed))
	})

	tab.run("no two lines or outcomes differ by colour alone", func(t *testing.T, b browser) {
		b.open(pages["short names"], desk)
		shapes := ask[[][]string](b, `[...document.querySelectorAll('#charts figure')].map(f =>
			[...f.querySelectorAll('path')].map(p => p.style.strokeWidth + '/' + p.style.strokeDasharray))`)
		// A pattern counts by its geometry, and a plain fill by how dark it is.
		shapes = append(shapes, ask[[]string](b, `[...document.querySelectorAll('#fates .bar i')].map(e => {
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
	})
}
