package scale

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

const s = time.Second

func steady(members int, backlog int64) Status {
	return Status{backlog, members, Count{members, members}}
}

func perMember(least, most, target int, b *scenario.Behavior) scenario.Autoscale {
	return scenario.Autoscale{Min: &least, Max: most, BacklogPerMember: target, Behavior: b}
}

func allow(value int, unit scenario.ScalingUnit, period int) []scenario.ScalingPolicy {
	return []scenario.ScalingPolicy{{Type: unit, Value: value, PeriodSeconds: period}}
}

// The rows of the next three tests are those of Kubernetes' replica_calculator_test.go and horizontal_test.go.

func TestProposalsAreThoseOfKubernetes(t *testing.T) {
	for _, c := range []struct {
		cfg    scenario.Autoscale
		status Status
		want   int
	}{
		{scenario.Autoscale{BacklogPerMember: 2150}, steady(3, 8600), 4},
		{scenario.Autoscale{BacklogPerMember: 2867}, steady(5, 8600), 3},
		{scenario.Autoscale{BacklogPerMember: 2900}, steady(3, 8600), 3},
		{scenario.Autoscale{Backlog: 4400}, Status{8600, 3, Count{3, 1}}, 2},
	} {
		assert.Equal(t, c.want, New(c.cfg, 0, c.status.Wanted).propose(c.status), "%+v", c)
	}
}

func TestPoliciesLimitAChangeAsInKubernetes(t *testing.T) {
	for _, c := range []struct {
		current, proposal int
		policies          []scenario.ScalingPolicy
		earlier, want     int
	}{
		{10, 50, nil, 0, 20},
		{3, 1000, allow(1, scenario.Percent, 60), 0, 4},
		{100, 500, allow(5, scenario.Pods, 120), 15, 100},
		{100, 500, allow(200, scenario.Percent, 120), 15, 255},
		{100, 2, append(allow(20, scenario.Pods, 60), allow(1, scenario.Percent, 60)...), 0, 80},
		{100, 0, allow(50, scenario.Percent, 120), -12, 56},
	} {
		rules := scenario.ScalingRules{Policies: c.policies, StabilizationWindowSeconds: new(0), Tolerance: new(0.0)}
		a := New(perMember(0, 1000, 1, &scenario.Behavior{ScaleUp: rules, ScaleDown: rules}), 0, c.current)
		a.changes = []moment{{590 * s, c.earlier}}
		assert.Equal(t, c.want, a.Decide(600*s, steady(c.current, int64(c.proposal))), "%+v", c)
	}
}

func TestEarlierProposalsHoldAChangeBackAsInKubernetes(t *testing.T) {
	free := allow(1000, scenario.Pods, 1)
	for _, c := range []struct {
		current, proposal int
		behavior          *scenario.Behavior
		want              int
	}{
		{100, 3, &scenario.Behavior{ScaleDown: scenario.ScalingRules{StabilizationWindowSeconds: new(180), Policies: free}}, 5},
		{1, 7, &scenario.Behavior{ScaleUp: scenario.ScalingRules{StabilizationWindowSeconds: new(300), Policies: free}}, 4},
		{3, 3, nil, 5},
		{100, 3, nil, 5},
	} {
		a := New(perMember(0, 1000, 1, c.behavior), 0, c.current)
		a.proposals = []moment{{480 * s, 4}, {540 * s, 5}}
		assert.Equal(t, c.want, a.Decide(600*s, steady(c.current, int64(c.proposal))), "%+v", c)
	}
}

// decisions shows an autoscaler one backlog every 15 s.
func decisions(cfg scenario.Autoscale, members int, backlogs ...int64) (wanted []int) {
	a := New(cfg, 0, members)
	for i, backlog := range backlogs {
		members = a.Decide(time.Duration(i+1)*15*s, steady(members, backlog))
		wanted = append(wanted, members)
	}
	return wanted
}

func TestWithoutABehaviorGrowthGoesOnAfterTheBacklogHasGone(t *testing.T) {
	cfg := perMember(1, 100, 10, nil)
	assert.Equal(t, []int{4, 8, 16, 32}, decisions(cfg, 1, 1000, 0, 0, 0))

	cfg.Behavior = new(scenario.Behavior)
	assert.Equal(t, []int{5, 5, 5, 5}, decisions(cfg, 1, 1000, 0, 0, 0))
	assert.Equal(t, []int{5, 10, 20, 40}, decisions(cfg, 1, 1000, 1000, 1000, 1000))
}

func TestTheStartingCountHoldsForExactlyFiveMinutes(t *testing.T) {
	for _, behavior := range []*scenario.Behavior{nil, {}} {
		wanted := decisions(perMember(2, 100, 10, behavior), 8, make([]int64, 20)...)
		assert.Equal(t, []int{8, 2}, wanted[18:])
	}
}

func TestABacklogWithinATenthOfItsTargetChangesNothing(t *testing.T) {
	assert.Equal(t, []int{10, 12}, decisions(perMember(1, 100, 10, nil), 10, 110, 111))
}

func TestACountOutsideItsBoundsMovesToTheBound(t *testing.T) {
	cfg := perMember(5, 8, 10, nil)
	assert.Equal(t, []int{5}, decisions(cfg, 1, 1000))
	assert.Equal(t, []int{8}, decisions(cfg, 20, 1000))
}

func TestTheSmallestPolicyOrNoneMayBeChosen(t *testing.T) {
	var b scenario.Behavior
	b.ScaleUp.SelectPolicy = scenario.SelectMin
	assert.Equal(t, []int{2, 4, 8, 12}, decisions(perMember(0, 100, 1, &b), 1, 99, 99, 99, 99))
	b.ScaleUp.SelectPolicy = scenario.SelectDisabled
	assert.Equal(t, []int{1}, decisions(perMember(0, 100, 1, &b), 1, 99))
}

func TestALogIsGivenAtMostOneMemberMoreThanItsPartitions(t *testing.T) {
	cfg := perMember(0, 100, 10, nil)
	assert.Equal(t, 6, New(cfg, 6, 4).Decide(15*s, steady(4, 1000)))
	assert.Equal(t, 7, New(cfg, 6, 4).Decide(15*s, steady(4, 69)))

	cfg.AllowIdle = true
	assert.Equal(t, 8, New(cfg, 6, 4).Decide(15*s, steady(4, 1000)), "unless idle members are allowed")
}

func TestOnlyAPollParksAndWakes(t *testing.T) {
	a := New(scenario.Autoscale{Min: new(0), Max: 10, BacklogPerMember: 10, Activation: 2, CooldownPeriod: new(300 * s)}, 0, 0)
	assert.Equal(t, 0, a.Decide(15*s, steady(0, 500)))
	assert.Equal(t, 0, a.Poll(30*s, steady(0, 2)))
	assert.Equal(t, 1, a.Poll(60*s, steady(0, 3)))
	assert.Equal(t, 1, a.Decide(345*s, steady(1, 0)))
	assert.Equal(t, 4, a.Poll(330*s, steady(4, 0)))
	assert.Equal(t, 0, a.Poll(360*s, steady(4, 0)))
}

func TestAQuarterRoundsUpForTheSurgeAndDownForTheUnavailable(t *testing.T) {
	for members, want := range map[float64]Rollout{1: {1, 0}, 3: {1, 0}, 4: {1, 1}, 10: {3, 2}} {
		assert.Equal(t, want, NewRollout(members/4, members/4))
	}
	assert.Equal(t, Rollout{0, 1}, NewRollout(0, 0.75))
}

func TestARolloutKeepsWithinItsBoundsAndEnds(t *testing.T) {
	for wanted := 1; wanted <= 12; wanted++ {
		for _, r := range []Rollout{{1, 0}, {0, 1}, {3, 2}, {0, wanted}, {wanted, 0}} {
			old, next := wanted, Count{}
			for step := 0; old > 0 || next.Ready < wanted; step++ {
				start, stop := r.Next(wanted, old, next)
				if start+stop == 0 {
					next.Ready++
				}
				next.Present, old = next.Present+start, old-stop
				if old+next.Present > wanted+r.Surge || old+next.Ready < wanted-r.Unavailable || next.Ready > next.Present || next.Present > wanted {
					t.Fatalf("%d members by %+v: step %d leaves %+v old and %+v new", wanted, r, step, old, next)
				}
			}
		}
	}
}
