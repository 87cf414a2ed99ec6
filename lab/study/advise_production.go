package study

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// production has the levers of how members leave, and of how fast they call their resource.
func (t tuning) production() (all levers) {
	if grace := cmp.Or(t.sub.Grace, new(scenario.DefaultGrace)); t.sub.ReplacesMembers() || t.sub.Grace != nil {
		l := t.timeout("grace", *grace, "a member of WHO has NEW to leave, up from OLD, so a deploy may take longer")
		if *grace == 0 {
			l.rungs = times(float64(scenario.DefaultGrace), 0.1, 1, 10)
		}
		all = append(all, l.against(report.CauseGrace))
	}
	all.addIf(true, t.rollout())

	perSecond := func(rate float64) string { return strconv.FormatFloat(rate, 'g', 6, 64) + "/s" }
	limit := t.sub.RateLimit
	higher := t.number("rate_limit", limit, times(limit, 1.25, 1.5, 2, 3, 5, 10), perSecond, "WHO begins up to NEW, up from OLD")
	higher.margin = 1.2
	all.addIf(limit > 0, higher.against(report.CauseRateLimit))
	for _, r := range t.s.Resources {
		if r.Name == t.sub.Uses && r.Rate > 0 && r.WhenFull == scenario.ExcessFails {
			rungs := slices.DeleteFunc(times(r.Rate/float64(max(1, t.sub.Count)), 1, 0.8, 0.5, 0.25, 0.1), func(rate float64) bool { return limit > 0 && rate >= limit })
			all.addIf(true, t.number("rate_limit", limit, rungs, perSecond, "WHO begins no more than NEW").against(report.CauseResource))
		}
	}
	return all
}

// rollout has deploys keep every member until another is ready, with more surge only if that is needed.
func (t tuning) rollout() *lever {
	var alternatives [][]string
	for _, surge := range []string{"", "1", "25%", "100%"} {
		var settings []string
		for i, f := range t.sub.Faults {
			if f.Deploy == nil || *f.Deploy.Unavailable == (scenario.Amount{}) {
				continue
			}
			at := fmt.Sprintf("faults.%d.deploy.", i+1)
			if settings = append(settings, at+"unavailable=0"); surge != "" {
				settings = append(settings, at+"surge="+surge)
			}
		}
		if settings != nil {
			alternatives = append(alternatives, settings)
		}
	}
	return t.choice("deploy", "a deploy of WHO starts a member before it stops one, so it needs room for its surge and may take longer", alternatives...).
		against(report.CauseStartUp, report.CauseAway)
}

// scaling takes the place of more members, where an autoscaler decides those.
func (t tuning) scaling() (all levers) {
	a := t.sub.Autoscale
	target := t.fewer("autoscale.backlog_per_member", a.BacklogPerMember, "WHO scales out at a backlog of NEW for each member, down from OLD")
	target.rungs = target.rungs[:min(len(target.rungs), 2)] // far lower, it would scale on what members have in hand
	all.addIf(true, target.against(report.CauseAutoscaler))

	ceiling := t.fewerMembers("autoscale.max", a.Max, "at most NEW members of WHO, down from OLD")
	all.addIf(true, ceiling.also(func(to float64) (settings []string, takes string) {
		if float64(*a.Min) > to {
			settings, takes = []string{t.path + "autoscale.min=" + whole(to)}, "no more than that at the least"
		}
		if float64(t.written.Members) > to {
			settings, takes = append(settings, t.path+"members="+whole(to)), cmp.Or(takes, "no more than that")+", from the start"
		}
		return settings, takes
	}))

	most := t.more("autoscale.max", a.Max, "at most NEW members of WHO, up from OLD")
	least := t.more("autoscale.min", *a.Min, "at least NEW members of WHO, up from OLD")
	least.rungs = upTo(least.from, 16*most.from)
	if least.along(t.more("autoscale.max", a.Max, "at most NEW members of WHO, up from OLD").buying(machines)); t.written.Members > 0 {
		least.along(t.more("members", t.sub.Members, "NEW members of WHO at the start, up from OLD").buying(machines))
	}
	for _, l := range []*lever{least.against(report.CauseAutoscaler), most} {
		if l.need = t.share(func(sub scenario.Subscriber) int { return sub.Workers }); t.sub.Consume.Kind == scenario.Log {
			l.along(t.morePartitions())
		}
		all = append(all, l.buying(machines).against(report.CauseCapacity, report.CausePartitions))
	}
	return all
}
