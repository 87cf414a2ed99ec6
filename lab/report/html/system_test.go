package html_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// section is the prose of one of a page's sections.
func section(t *testing.T, page, id string) string {
	t.Helper()
	_, rest, found := strings.Cut(page, `<section id="`+id+`">`)
	require.True(t, found, "the page has no %s", id)
	rest, _, _ = strings.Cut(rest, "</section>")
	return prose(rest)
}

func TestTheDiagramFollowsEventsThroughTopicsAndStagesAndMarksTheCause(t *testing.T) {
	page := write(t, shop(t, ""))
	assert.Contains(t, prose(page), "Over phase sale, 10 s to 30 s Against at most 100 ms, from slo.healthy_age_p99 Cause archive held billing for 8 s Try")
	assert.Contains(t, section(t, page, "system"), strings.Join([]string{
		"publisher 260/s out",
		"orders topic 250/s",
		"billing log, 4 partitions, 1.9 workers busy 250/s in, 150/s completed, 150/s out backlog up to 1,800, 400 left",
		"190/s deliveries blocked for 8 s db: held 2.5 slots, with 0.5 waiting mean age 4.2 s",
		"invoices topic 150/s",
		"mailer 150/s in, 150/s completed backlog up to 3 Fails healthy_isolation",
		"archive 160/s in, 135/s completed backlog up to 500",
		"held its senders for 8 s The cause of healthy_isolation",
		"refunds topic 10/s",
		"archive shown above",
	}, " "))
}

func TestTheDiagramGivesTheRatesOfThePhaseUnderMostStrain(t *testing.T) {
	r := made(t, `
subscribers: [{name: s}]
phases: [{name: busy, duration: 1s, rate: 900}, {name: stalled, duration: 1s, rate: 100}, {name: after, duration: 1s, rate: 100}]`)
	r.Phases[0].Published = 900
	assert.Contains(t, section(t, write(t, r), "system"), "measured in busy")

	r.Phases[1].Subscribers = map[string]report.Stats{"s": {QueueMax: 100, QueueEnd: 100}}
	r.Phases[2].Subscribers = map[string]report.Stats{"s": {QueueMax: 120}}
	assert.Contains(t, section(t, write(t, r), "system"), "measured in stalled")

	r.Phases[2].Subscribers = map[string]report.Stats{"s": {Arrived: 300, Outcomes: report.Outcomes{Completed: 50, Dropped: 250}}}
	assert.Contains(t, section(t, write(t, r), "system"), "300/s in, 50/s completed, 250/s dropped")
}

func TestTheDiagramOfACrowdKeepsTheCulpritAndCountsTheRest(t *testing.T) {
	r := crowd(t, 100, "1s")
	for n := range 6 {
		r.Checks = append(r.Checks, report.Check{Name: "order", Verdict: report.Fail, Subscribers: []string{fmt.Sprint("s", 50+n)}})
	}
	r.Checks[5].Culprit = "s99"
	diagram := section(t, write(t, r), "system")
	assert.Equal(t, 6, strings.Count(diagram, "Fails order"))
	assert.Regexp(t, `s99 [^F]* The cause of order 93 more subscribers`, diagram)
}

func TestTopicsWithTheSameListenersShareABox(t *testing.T) {
	r := made(t, `
classes: [{name: a, kind: hint, topic: a}, {name: b, kind: hint, topic: b}, {name: c, kind: hint, topic: c}]
subscribers: [{name: all, topics: [a, b, c]}, {name: one, topics: [c]}]
phases: [{name: p, duration: 1s, rate: 100}]`)
	assert.Regexp(t, `a, b topics .* c topic 0/s all shown above one `, section(t, write(t, r), "system"))
}

func TestWorkIsShownByMemberAndLagByPartition(t *testing.T) {
	shown := section(t, write(t, shop(t, "")), "sharing")
	assert.Contains(t, shown, "billing-1 3,000 29 s 0 ms billing-2 900 9 s 12.5 s billing-3 0 0 ms 20 s")
	assert.Contains(t, shown, "partition 0 12 sale 0 partition 1 1,700 sale 400 partition 2 90 sale 0 partition 3 0 0")
	assert.NotContains(t, write(t, crowd(t, 2, "1s")), "Members and partitions")
}

func TestOfManyMembersAndPartitionsTheExtremesAreShown(t *testing.T) {
	r := crowd(t, 1, "1s")
	stats := report.Stats{Members: map[string]report.Member{}, Partitions: make([]report.Partition, 1000)}
	for n := range int64(100) {
		stats.Members[fmt.Sprint("s1-", n+1)] = report.Member{Completed: 10 * n}
		stats.Partitions[10*n].LagMax = n
	}
	r.Total.Subscribers["s1"] = stats
	shown := section(t, write(t, r), "sharing")
	assert.Contains(t, shown, "waited s1-100 990 ")
	assert.Contains(t, shown, "s1-1 0 0 ms 0 ms These completed most and least. Between them, 84 more members completed 80 to 910 each.")
	assert.Contains(t, shown, "at the end partition 990 99 (final drain) 0")
	assert.Contains(t, shown, "The lag of 984 more partitions was never over 83.")
}

func TestDeliveriesAndLagAreDrawnOnlyWhereTheySaySomething(t *testing.T) {
	page := write(t, shop(t, ""))
	views := timelineOf(t, page).Views
	mailer, billing := views[0], views[2]
	assert.Equal(t, []float64{190, 190}, billing.Lines["deliveries"][:2])
	assert.Equal(t, []float64{0, 50}, billing.Lines["lag"][:2])
	assert.NotContains(t, mailer.Lines, "deliveries")
	assert.NotContains(t, mailer.Lines, "lag")
	assert.Contains(t, section(t, page, "conservation"), "billing order 1,000 1,000 0 1,900 900 0")
	assert.NotContains(t, section(t, write(t, crowd(t, 1, "1s")), "conservation"), "deliveries")
}

func TestRebalancesAndOutagesHaveLanesOfTheirOwn(t *testing.T) {
	assert.Equal(t, []lane{
		{Kind: "outage", Marks: []mark{{20, 24, "bus down"}}},
		{Kind: "rebalance", Marks: []mark{{12, 15, "rebalance"}}},
	}, timelineOf(t, write(t, shop(t, ""))).Views[2].Lanes)
}

func TestAHealthySubscriberIsNotMarkedForHavingANameThatTheFindingsUse(t *testing.T) {
	s, err := scenario.Parse("test.yaml", []byte(`
classes: [{name: command}]
subscribers: [{name: store}, {name: events}, {name: queue}, {name: w, role: slow, service: 1s}]
phases: [{name: load, duration: 2s, rate: 100}]`))
	require.NoError(t, err)
	r, err := lab.Simulate(t.Context(), s)
	require.NoError(t, err)
	asAReleaseSavedIt := *r
	asAReleaseSavedIt.Checks = slices.Clone(r.Checks)
	for i := range r.Checks {
		asAReleaseSavedIt.Checks[i].Subscribers, asAReleaseSavedIt.Checks[i].Causes = nil, nil
	}

	for _, r := range []*report.Report{r, &asAReleaseSavedIt} {
		diagram := section(t, write(t, r), "system")
		assert.Regexp(t, `(Fails|The cause of) [a-z_, ]*backlog`, diagram)
		for _, name := range []string{"store", "events", "queue"} {
			assert.Regexp(t, name+` ([\d.]+ workers busy )?100/s in, 100/s completed no backlog ([a-z]|Every)`, diagram)
		}
	}
}
