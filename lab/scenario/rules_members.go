package scenario

// lifecycle checks how a subscriber's members come and go.
func (c *checker) lifecycle(at place, sub Subscriber) {
	const alone = "is for members that come and go; give the subscriber members or autoscale, or remove it"
	c.Refuse(sub.Consume == nil && sub.StartUp != 0, at.At("start_up"), alone)
	c.Refuse(sub.Consume == nil && sub.Grace != nil, at.At("grace"), alone)
	for i, f := range sub.Faults {
		at := at.At("faults").Index(i)
		c.Refuse(sub.Consume == nil && f.Deploy != nil, at.At("deploy"), alone)
		c.Refuse(f.Members != nil && f.Deploy != nil, at.At("members"), "cannot go with a deploy, which replaces every member; remove it")
		c.Refuse(f.Members != nil && sub.ReplacesMembers() && (f.Poison != 0 || f.Layer == Connection), at.At("members"),
			"cannot pick members for poison or a connection's fault when a deploy or an autoscaler replaces them; remove it")
	}
	if sub.Autoscale != nil {
		c.autoscale(at.At("autoscale"), *sub.Autoscale, sub.Consume.Kind)
	}
}

func (c *checker) autoscale(at place, a Autoscale, kind ConsumeKind) {
	c.Refuse(a.Max == 0, at.At("max"), "is missing; say how many members there may be")
	c.atMost(at.At("max"), "members", float64(a.Max), maxMembers, "use fewer, with more workers each")
	c.Refuse(*a.Min > a.Max && c.Trusts("max"), at.At("min"), "%d is above the max of %d; lower it, or raise that", *a.Min, a.Max)
	c.Refuse(a.BacklogPerMember == 0 && a.Backlog == 0 && c.Trusts("backlog"), at.At("backlog_per_member"), "is missing; say how many events may wait for each member, as KEDA's lagThreshold does")
	c.Refuse(a.BacklogPerMember != 0 && a.Backlog != 0, at.At("backlog"), "cannot go with backlog_per_member; keep one")
	c.Refuse(a.AllowIdle && kind != Log, at.At("allow_idle"), "is for a log, whose partitions limit its members; remove it, or use kind: log")
	const short = "is too short; use 100ms or more"
	c.Refuse(a.Period < minScalingPeriod, at.At("period"), short)
	c.Refuse(a.PollingInterval > 0 && a.PollingInterval < minScalingPeriod, at.At("polling_interval"), short)
	if b := a.Behavior; b != nil {
		c.scalingRules(at.At("behavior", "scale_up"), b.ScaleUp)
		c.scalingRules(at.At("behavior", "scale_down"), b.ScaleDown)
	}
}

func (c *checker) scalingRules(at place, rules ScalingRules) {
	const kubernetes = "Kubernetes allows no more"
	if window := rules.StabilizationWindowSeconds; window != nil {
		c.atMost(at.At("stabilization_window_seconds"), "seconds", float64(*window), maxStabilization, kubernetes)
	}
	c.atMost(at.At("policies"), "policies", float64(len(rules.Policies)), maxScalingPolicies, "use fewer")
	for i, p := range rules.Policies {
		at := at.At("policies").Index(i)
		c.Refuse(p.Type == "", at.At("type"), "is missing; use pods or percent")
		c.Refuse(p.Value == 0, at.At("value"), "is missing; say how large a change is allowed")
		c.Refuse(p.PeriodSeconds == 0, at.At("period_seconds"), "is missing; say in how long, such as 60")
		c.atMost(at.At("period_seconds"), "seconds", float64(p.PeriodSeconds), maxScalingPeriod, kubernetes)
	}
}
