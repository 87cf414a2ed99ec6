package html_test

import (
	"fmt"
	stdhtml "html"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// drawn is the diagram as a reader sees it.
type drawn struct {
	t       require.TestingT
	boxes   map[string]string // by title
	phase   string
	seconds float64
}

var (
	boxMarkup = regexp.MustCompile(`(?s)class="title"[^>]*>(.*?)</b(?:utton)?>(.*?)(?:<ul>|</li>)`)
	caption   = regexp.MustCompile(`measured in (\S+) , from ([\d.]+) s to ([\d.]+) s`)
)

func diagramOf(t require.TestingT, page string) drawn {
	_, page, _ = strings.Cut(page, `<section id="system">`)
	page, _, _ = strings.Cut(page, "</section>")
	d := drawn{t: t, boxes: map[string]string{}}
	for _, box := range boxMarkup.FindAllStringSubmatch(page, -1) {
		if text := prose(box[2]); text != "shown above" {
			d.boxes[stdhtml.UnescapeString(box[1])] = text
		}
	}
	span := caption.FindStringSubmatch(prose(page))
	require.NotNil(t, span)
	d.phase, d.seconds = span[1], d.number(span[3])-d.number(span[2])
	return d
}

func (d drawn) number(text string) float64 {
	n, err := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64)
	require.NoError(d.t, err)
	return n
}

// figure reads the number that stands at the # of a phrase, which is zero if the box leaves it out.
func (d drawn) figure(box, phrase string) float64 {
	require.Contains(d.t, d.boxes, box)
	if found := regexp.MustCompile(strings.Replace(phrase, "#", `([\d,]*[\d.]*\d)`, 1)).FindStringSubmatch(d.boxes[box]); found != nil {
		return d.number(found[1])
	}
	return 0
}

// anyPipeline is a chain of stages, each with an onlooker at its topic. Any of them may stall, block, shed or share its work.
func anyPipeline(t *rapid.T) (source string, stages, publishers int) {
	pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	stages, publishers = rapid.IntRange(1, 3).Draw(t, "stages"), rapid.IntRange(1, 2).Draw(t, "publishers")
	var classes, subscribers, phases []string
	for n := range stages {
		origin := fmt.Sprint("from: stage", n-1)
		if n == 0 {
			origin = pick("resend", "", "resend: {timeout: 300ms, attempts: 3}")
		}
		classes = append(classes, fmt.Sprintf("{name: c%d, kind: command, topic: t%[1]d, %s}", n, origin))
		for _, name := range []string{"stage", "onlooker"} {
			subscribers = append(subscribers, fmt.Sprintf("{name: %s%d, role: slow, topics: [t%[2]d], service: %s, faults: [%s], %s}", name, n,
				pick("service", "1ms", "5ms", "20ms"), pick("fault", "", "", "{at: 500ms, stall: 1s}", "{at: 200ms, stall: 4s}"),
				pick("room", "", "buffer: {limit: 5, on_full: block}", "buffer: {limit: 40, on_full: block}", "members: 2, consume: {kind: queue}")))
		}
	}
	for n := range rapid.IntRange(1, 3).Draw(t, "phases") {
		phases = append(phases, fmt.Sprintf("{name: p%d, duration: %s, rate: %s}", n, pick("duration", "1s", "2s"), pick("rate", "40", "90")))
	}
	return fmt.Sprintf("{publishers: %d, drain: 1s, classes: [%s], subscribers: [%s], phases: [%s]}",
		publishers, strings.Join(classes, ", "), strings.Join(subscribers, ", "), strings.Join(phases, ", ")), stages, publishers
}

func TestWhatLeavesOneBoxOfTheDiagramEntersTheNext(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		source, stages, publishers := anyPipeline(rt)
		rt.Log(source)
		s, err := scenario.Parse("any.yaml", []byte(source))
		require.NoError(rt, err)
		r, err := lab.Simulate(t.Context(), s)
		require.NoError(rt, err)
		d := diagramOf(rt, write(t, r))

		sender := map[int]string{1: "publisher", 2: "2 publishers"}[publishers]
		var due, sent float64
		for _, p := range r.Phases {
			due, sent = due+float64(p.Planned), sent+float64(p.Subscribers["stage0"].Arrived)
			if p.Name == d.phase {
				break
			}
		}
		require.InDelta(rt, due-sent, d.figure(sender, "# events held"), 4, "what is due and has not arrived is held")

		for n := range stages {
			topic := d.figure(fmt.Sprint("t", n), "#/s")
			require.Equal(rt, d.figure(sender, "#/s out"), topic)
			for _, box := range []string{fmt.Sprint("onlooker", n), fmt.Sprint("stage", n)} {
				// Each of two senders may have an event on the way when the phase ends, and a rate has three digits.
				in := d.figure(box, "#/s in")
				require.InDelta(rt, topic, in-d.figure(box, "#/s sent again"), 2/d.seconds+in/100, box)
				stats, _ := r.Stats(d.phase, box)
				require.EqualValues(rt, stats.QueueMax, d.figure(box, "backlog up to #"))
				sender = box
			}
		}
		for box := range d.boxes {
			require.LessOrEqual(rt, max(d.figure(box, "blocked for # s"), d.figure(box, "senders for # s")), d.seconds, box)
		}
	})
}

func TestEventsThatAStalledPipelineKeepsOutAreShownAtThePublisher(t *testing.T) {
	s, err := scenario.Profile("pipeline")
	require.NoError(t, err)
	s.Phases[0].Duration = 25 * time.Second
	r, err := lab.Simulate(t.Context(), s)
	require.NoError(t, err)

	d := diagramOf(t, write(t, r))
	assert.InDelta(t, 44, d.figure("raw", "#/s"), 0.2) // 500 before the stall, and 600 into the buffers
	assert.InDelta(t, 40, d.figure("parsed", "#/s"), 0.2)
	assert.InDelta(t, 1400, d.figure("publisher", "# events held"), 5)
	assert.InDelta(t, 14, d.figure("publisher", "blocked for # s"), 0.1)

	r.Phases[0].Sent = nil // as an earlier release saved it
	d = diagramOf(t, write(t, r))
	assert.Equal(t, "rate not recorded", d.boxes["publisher"])
	assert.Equal(t, "topic rate not recorded", d.boxes["raw"])
	assert.InDelta(t, 40, d.figure("parsed", "#/s"), 0.2)
}

func TestResendsAreAmongWhatComesIn(t *testing.T) {
	d := diagramOf(t, write(t, simulate(t, "retry-storm")))
	assert.InDelta(t, 279, d.figure("service", "#/s in"), 2)
	assert.InDelta(t, 209, d.figure("service", "#/s sent again"), 2)
}

func TestAPhaseThatStandsStillBehindFullBuffersIsTheOneUnderMostStrain(t *testing.T) {
	s, err := scenario.Parse("still.yaml", []byte(`
classes: [{name: c, kind: command}]
subscribers: [{name: s, role: slow, service: 1ms, buffer: {limit: 50, on_full: block}, faults: [{at: 9s, stall: 6s}]}]
phases: [{name: before, duration: 10s, rate: 60}, {name: still, duration: 5s, rate: 50}, {name: after, duration: 10s, rate: 100}]`))
	require.NoError(t, err)
	r, err := lab.Simulate(t.Context(), s)
	require.NoError(t, err)
	d := diagramOf(t, write(t, r))
	assert.Equal(t, "still", d.phase)
	assert.Regexp(t, `^0/s out 2\d\d events held at the end blocked for 5 s$`, d.boxes["publisher"])
}

func TestMembersAreShownAsTheyCameAndWent(t *testing.T) {
	kinds := func(page string) (all []string) {
		for _, l := range timelineOf(t, page).Views[0].Lanes {
			all = append(all, l.Kind)
		}
		return all
	}
	r := simulate(t, "autoscale")
	page := write(t, r)
	assert.Regexp(t, `\d+ to \d+ members`, section(t, page, "system"))
	assert.Contains(t, kinds(page), "scaling")
	assert.Contains(t, page, fmt.Sprintf(`"label":"%d → %d members at a backlog of `, r.Scalings[0].From, r.Scalings[0].To))
	lines := timelineOf(t, page).Views[0].Lines
	assert.Contains(t, lines["members"], float64(r.Scalings[0].To))
	assert.NotEqual(t, lines["members"], lines["ready"])

	assert.Contains(t, kinds(write(t, simulate(t, "deploy"))), "deploy")
}

func TestAReportOfTheSecondReleaseGetsNoFiguresThatItLacks(t *testing.T) {
	r, err := report.Load("../../../testdata/format1/f3d9e86/work-queue.json")
	require.NoError(t, err)
	page := write(t, r)
	assert.NotRegexp(t, `member|held at the end|sent again`, section(t, page, "system"))
	assert.Positive(t, diagramOf(t, page).figure("publisher", "#/s out"), "it was on time")
	assert.NotContains(t, timelineOf(t, page).Views[0].Lines, "members")
}
