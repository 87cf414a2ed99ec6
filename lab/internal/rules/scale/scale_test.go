package scale

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const s = time.Second

func steady(members int, backlog int64) Status { return Status{backlog, members, members, members} }

// The rows of the next three tests are those of Kubernetes' replica_calculator_test.go and horizontal_test.go.

func TestProposalsAreThoseOfKubernetes(t *testing.T) {
	for _, c := range []struct {
		cfg    Config
		status Status
		want   int
	}{
		{Config{Target: 2150}, steady(3, 8600), 4},
		{Config{Target: 2867}, steady(5, 8600), 3},
		{Config{Target: 2900}, steady(3, 8600), 3},
		{Config{Target: 4400, InAll: true}, Status{8600, 3, 3, 1}, 2},
	} {
		assert.Equal(t, c.want, New(c.cfg, c.status.Wanted).propose(c.status), "%+v", c)
	}
}

func TestPoliciesLimitAChangeAsInKubernetes(t *testing.T) {
	for _, c := range []struct {
		current, proposal int
		policies          []Policy
		earlier, want     int
	}{
		{10, 50, DefaultBehavior().Up.Policies, 0, 20},
		{3, 1000, []Policy{{1, true, 60 * s}}, 0, 4},
		{100, 500, []Policy{{5, false, 120 * s}}, 15, 100},
		{100, 500, []Policy{{200, true, 120 * s}}, 15, 255},
		{100, 2, []Policy{{20, false, 60 * s}, {1, true, 60 * s}}, 0, 80},
		{100, 0, []Policy{{50, true, 120 * s}}, -12, 56},
	} {
		rules := Rules{Policies: c.policies}
		a := New(Config{Max: 1000, Target: 1, Behavior: &Behavior{rules, rules}}, c.current)
		a.changes = []moment{{590 * s, c.earlier}}
		assert.Equal(t, c.want, a.Decide(600*s, steady(c.current, int64(c.proposal))), "%+v", c)
	}
}

func TestEarlierProposalsHoldAChangeBackAsInKubernetes(t *testing.T) {
	free := []Policy{{1000, false, s}}
	for _, c := range []struct {
		current, proposal int
		behavior          *Behavior
		want              int
	}{
		{100, 3, &Behavior{Down: Rules{Window: 180 * s, Policies: free}}, 5},
		{1, 7, &Behavior{Up: Rules{Window: 300 * s, Policies: free}}, 4},
		{3, 3, nil, 5},
		{100, 3, nil, 5},
	} {
		a := New(Config{Max: 1000, Target: 1, Behavior: c.behavior}, c.current)
		a.proposals = []moment{{480 * s, 4}, {540 * s, 5}}
		assert.Equal(t, c.want, a.Decide(600*s, steady(c.current, int64(c.proposal))), "%+v", c)
	}
}

// decisions shows an autoscaler one backlog every 15 s.
func decisions(cfg Config, members int, backlogs ...int64) (wanted []int) {
	a := New(cfg, members)
	for i, backlog := range backlogs {
		members = a.Decide(time.Duration(i+1)*15*s, steady(members, backlog))
		wanted = append(wanted, members)
	}
	return wanted
}

func TestWithoutABehaviorGrowthGoesOnAfterTheBacklogHasGone(t *testing.T) {
	cfg := Config{Min: 1, Max: 100, Target: 10}
	assert.Equal(t, []int{4, 8, 16, 32}, decisions(cfg, 1, 1000, 0, 0, 0))

	cfg.Behavior = new(DefaultBehavior())
	assert.Equal(t, []int{5, 5, 5, 5}, decisions(cfg, 1, 1000, 0, 0, 0))
	assert.Equal(t, []int{5, 10, 20, 40}, decisions(cfg, 1, 1000, 1000, 1000, 1000))
}

func TestTheStartingCountHoldsForExactlyFiveMinutes(t *testing.T) {
	for _, behavior := range []*Behavior{nil, new(DefaultBehavior())} {
		wanted := decisions(Config{Min: 2, Max: 100, Target: 10, Behavior: behavior}, 8, make([]int64, 20)...)
		assert.Equal(t, []int{8, 2}, wanted[18:])
	}
}

func TestABacklogWithinATenthOfItsTargetChangesNothing(t *testing.T) {
	assert.Equal(t, []int{10, 12}, decisions(Config{Min: 1, Max: 100, Target: 10}, 10, 110, 111))
}

func TestACountOutsideItsBoundsMovesToTheBound(t *testing.T) {
	cfg := Config{Min: 5, Max: 8, Target: 10}
	assert.Equal(t, []int{5}, decisions(cfg, 1, 1000))
	assert.Equal(t, []int{8}, decisions(cfg, 20, 1000))
}

func TestTheSmallestPolicyOrNoneMayBeChosen(t *testing.T) {
	b := DefaultBehavior()
	b.Up.Smallest = true
	assert.Equal(t, []int{2, 4, 8, 12}, decisions(Config{Max: 100, Target: 1, Behavior: &b}, 1, 99, 99, 99, 99))
	b.Up.Policies = nil
	assert.Equal(t, []int{1}, decisions(Config{Max: 100, Target: 1, Behavior: &b}, 1, 99))
}

func TestALogIsGivenAtMostOneMemberMoreThanItsPartitions(t *testing.T) {
	cfg := Config{Max: 100, Target: 10, Partitions: 6}
	assert.Equal(t, []int{6}, decisions(cfg, 4, 1000))
	assert.Equal(t, []int{7}, decisions(cfg, 4, 69))
}

func TestOnlyAPollParksAndWakes(t *testing.T) {
	a := New(Config{Max: 10, Target: 10, Activation: 2, Cooldown: 300 * s}, 0)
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
