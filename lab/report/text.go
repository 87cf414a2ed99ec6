package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// WriteText writes a judged report for people to read. It opens with key=value
// lines that scripts may rely on, and ends with the verdict. A brief report
// that passed is one line, below what it tolerated.
func (r *Report) WriteText(w io.Writer) error {
	p := &printer{view: newView(r), out: bufio.NewWriter(w)}
	p.groups = p.fold()
	if leads := slices.Concat(p.slow(), p.members); len(leads) > 0 {
		p.lead = leads[0]
	}
	verdict := strings.ToUpper(layout.Text(string(r.Verdict)))
	if r.Scenario.Report == scenario.Brief {
		p.toleratedLine()
		p.briefLine(verdict)
		if r.Verdict == Pass {
			return p.out.Flush()
		}
	} else {
		p.phaseLines()
		p.classLines()
		p.measurements()
	}
	p.evidence()
	p.judgement()
	fmt.Fprintln(p.out)
	p.toleratedLine()
	fmt.Fprintln(p.out, verdict)
	return p.out.Flush()
}

// printer leaves write errors to its buffer, which keeps the first.
type printer struct {
	*view
	out    *bufio.Writer
	lead   scenario.Copy // whom the opening lines describe
	groups []group
}

func whole[N ~float64](v N) int64 { return int64(math.Round(float64(v))) }

func (p *printer) toleratedLine() {
	if what := p.Tolerated(); what != "" {
		fmt.Fprintln(p.out, "Tolerated:", what)
	}
}

func (p *printer) briefLine(verdict string) {
	phase := "total"
	if len(p.phases) == 1 {
		phase = layout.Name(p.phases[0].Name)
	}
	stats := p.Total.Subscribers[p.lead.Name]
	fmt.Fprintf(p.out, "phase=%s published=%d", phase, p.Total.Published)
	for outcome, n := range stats.All() {
		if n > 0 || outcome == Completed || outcome == Unaccounted {
			fmt.Fprintf(p.out, " %s=%d", outcome, n)
		}
	}
	fmt.Fprintln(p.out, "", verdict)
}

// first finds the first phase in a role, and the lead's figures in it.
func (p *printer) first(role scenario.Role) (span, Stats, bool) {
	s, _ := list.Find(p.phases, func(s span) bool { return s.plan.Role == role })
	stats, ok := s.Subscribers[p.lead.Name]
	return s, stats, ok
}

// age is the lead's age p99, or the longest wait if it handled nothing.
func (p *printer) age(s span, age Dist) int64 {
	if age.Count == 0 {
		return whole(longestWait(s.windows, p.lead.Name))
	}
	return whole(age.P99)
}

func (p *printer) phaseLines() {
	if s, stats, ok := p.first(scenario.Baseline); ok {
		fmt.Fprintf(p.out, "phase=baseline arrival=%d/s completion=%d/s queue_p99=%d age_p99_ms=%d\n",
			whole(s.Rate(stats.Arrived)), whole(s.Rate(stats.Completed)), stats.QueueP99, p.age(s, stats.AgeEnd))
	}
	if s, stats, ok := p.first(scenario.Overload); ok {
		fmt.Fprintf(p.out, "phase=overload arrival=%d/s slow_completion=%d/s queue=%d age_p99_ms=%d\n",
			whole(s.Rate(stats.Arrived)), whole(s.Rate(stats.Completed)), stats.QueueEnd, p.age(s, stats.AgeEnd))
	}
	if slices.ContainsFunc(p.Alerts, func(a Alert) bool { return a.Subscriber == p.lead.Name && a.Name == FallingBehind }) {
		fmt.Fprintf(p.out, "alert=%s\n", FallingBehind)
	}
	p.policyLine()
	if s, stats, ok := p.first(scenario.Controlled); ok {
		settled := cmp.Or(stats.Settled, &Settled{AgeEnd: stats.AgeEnd, QueueMax: stats.QueueMax})
		fmt.Fprintf(p.out, "phase=controlled queue_max=%d age_p99_ms=%d coalesced=%d rejected=%d\n",
			settled.QueueMax, p.age(s, settled.AgeEnd), stats.Replaced, stats.Rejected)
	}
	findings := p.healthyAges()
	if c, ok := p.Check("healthy_isolation"); ok && c.Unit == "ms" {
		findings = append(findings, c)
	}
	if ages := list.Map(findings, func(c Check) float64 { return c.Observed }); len(ages) > 0 {
		fmt.Fprintf(p.out, "healthy_subscriber_age_p99_ms=%d\n", whole(slices.Max(ages)))
	}
	p.recoveryLine()
}

// policyLine leaves out pass and sample, which the line's format has no word for.
func (p *printer) policyLine() {
	var fields []string
	for _, class := range p.Scenario.Classes {
		if word, ok := map[scenario.Use]string{
			scenario.Coalesce: "coalesce_by_" + cmp.Or(class.KeyName, "key"),
			scenario.Durable:  "durable_admission",
			scenario.Reject:   "reject",
		}[p.lead.Policy[class.Name].Use]; ok {
			fields = append(fields, layout.Name(class.Name)+"="+layout.Name(word))
		}
	}
	if len(fields) > 0 {
		fmt.Fprintf(p.out, "policy %s\n", strings.Join(fields, " "))
	}
}

func (p *printer) recoveryLine() {
	var fields []string
	if recovery, ok := list.Find(p.Recoveries, func(r Recovery) bool { return r.Subscriber == p.lead.Name }); recovery.Recovered {
		fields = append(fields, fmt.Sprintf("recovery_to_slo_ms=%d", whole(recovery.After)))
	} else if ok {
		fields = append(fields, "recovery_to_slo_ms=never")
	}
	if c, ok := p.Check("memory_return"); ok {
		fields = append(fields, fmt.Sprintf("memory_returns_to_baseline=%t", c.Verdict == Pass))
	}
	if len(fields) > 0 {
		fmt.Fprintln(p.out, strings.Join(fields, " "))
	}
}

// typicalOutcome is how each kind of class gives way under pressure.
var typicalOutcome = map[scenario.Kind]Outcome{scenario.State: Replaced, scenario.Hint: Sampled, scenario.Command: Rejected}

func (p *printer) classLines() {
	var t layout.Table
	for _, a := range p.accounts[p.lead.Name] {
		if class, known := list.Find(p.Scenario.Classes, func(c scenario.Class) bool { return c.Name == a.Class }); known && !p.Scenario.Receives(p.lead.Subscriber, class) {
			continue
		}
		typical := cmp.Or(typicalOutcome[p.kinds[a.Class]], Rejected)
		others := list.Filter(everyOutcome, func(o Outcome) bool { return o != Completed && o != typical && o != Unaccounted && a.Of(o) != 0 })
		cells := []string{"class=" + layout.Name(a.Class), fmt.Sprintf("published=%d", a.Published)}
		for _, outcome := range slices.Concat([]Outcome{Completed, typical}, others, []Outcome{Unaccounted}) {
			cells = append(cells, fmt.Sprintf("%s=%d", outcome, a.Of(outcome)))
		}
		t.Row(cells...)
	}
	for _, line := range t.Lines(" ") {
		fmt.Fprintln(p.out, line)
	}
}
