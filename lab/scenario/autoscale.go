package scenario

import (
	"slices"
	"time"
)

// Autoscale sets a subscriber's members by its backlog, as Kubernetes' horizontal
// pod autoscaler does under KEDA.
type Autoscale struct {
	Min              *int          `yaml:"min,omitempty"` // zero parks the members while there is no work
	Max              int           `yaml:"max" as:"positive" required:""`
	BacklogPerMember int           `yaml:"backlog_per_member,omitempty" as:"positive"`
	Backlog          int           `yaml:"backlog,omitempty" as:"positive"` // in place of that, for all members together
	Period           time.Duration `yaml:"period,omitempty" as:"positive"`
	Behavior         *Behavior     `yaml:"behavior,omitempty"`
	AllowIdle        bool          `yaml:"allow_idle,omitempty"` // more members than a log has partitions

	// These matter when Min is zero.
	PollingInterval time.Duration  `yaml:"polling_interval,omitempty" as:"positive"`
	CooldownPeriod  *time.Duration `yaml:"cooldown_period,omitempty"`
	Activation      int            `yaml:"activation,omitempty"` // the largest backlog that wakes nobody
}

// Behavior is an autoscaler's as in Kubernetes, which fills in what it leaves out.
type Behavior struct {
	ScaleUp   ScalingRules `yaml:"scale_up,omitempty"`
	ScaleDown ScalingRules `yaml:"scale_down,omitempty"`
}

// ScalingRules limit how soon and how fast members are added, or removed.
type ScalingRules struct {
	StabilizationWindowSeconds *int            `yaml:"stabilization_window_seconds,omitempty"`
	SelectPolicy               SelectPolicy    `yaml:"select_policy,omitempty"`
	Policies                   []ScalingPolicy `yaml:"policies,omitempty"`
	Tolerance                  *float64        `yaml:"tolerance,omitempty" as:"fraction"`
}

// SelectPolicy says which of several scaling policies holds.
type SelectPolicy string

const (
	SelectMax      SelectPolicy = "max" // the one that allows the largest change
	SelectMin      SelectPolicy = "min"
	SelectDisabled SelectPolicy = "disabled" // no change is allowed
)

// ScalingPolicy allows a change of some size in each period.
type ScalingPolicy struct {
	Type          ScalingUnit `yaml:"type" required:""`
	Value         int         `yaml:"value" as:"positive" required:""`
	PeriodSeconds int         `yaml:"period_seconds" as:"positive" required:""`
}

// ScalingUnit is what the value of a scaling policy counts.
type ScalingUnit string

const (
	Pods    ScalingUnit = "pods"
	Percent ScalingUnit = "percent"
)

// Deploy is a rolling update, which replaces every member. A share is of the members wanted.
type Deploy struct {
	Surge       *Amount `yaml:"surge,omitempty"`       // members beyond those
	Unavailable *Amount `yaml:"unavailable,omitempty"` // of those, how many need not be ready
}

// DefaultGrace is what a deploy, an autoscaler or a program gives a member that has no Grace.
const DefaultGrace = 30 * time.Second

// ReplacesMembers reports whether an autoscaler or a deploy makes members that the phases do not name.
func (s Subscriber) ReplacesMembers() bool {
	return s.Autoscale != nil || slices.ContainsFunc(s.Faults, func(f Fault) bool { return f.Deploy != nil })
}

// mostMembers is as many as a subscriber is ever to have in one phase, a deploy's surge apart.
func (s Subscriber) mostMembers() int {
	if s.Autoscale != nil {
		return max(s.Members, s.Autoscale.Max)
	}
	return s.Members
}

func (a *Autoscale) fill() {
	orDefault(&a.Min, new(1))
	orDefault(&a.Period, 15*time.Second)
	if *a.Min == 0 {
		orDefault(&a.PollingInterval, 30*time.Second)
		orDefault(&a.CooldownPeriod, new(5*time.Minute))
	}
}

func (d *Deploy) fill() {
	orDefault(&d.Surge, &Amount{Share: 0.25})
	orDefault(&d.Unavailable, &Amount{Share: 0.25})
}
