package report_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestEachKindOfTroubleOutweighsAllTheLesserOnes(t *testing.T) {
	phase := report.Phase{Subscribers: map[string]report.Stats{}}
	fared := func(role scenario.Health, owed int64, ended report.Outcomes, ageP99 report.Millis) (m scenario.Copy) {
		m.Name, m.Role = fmt.Sprint(len(phase.Subscribers)), role
		phase.Subscribers[m.Name] = report.Stats{Outcomes: ended, AgeEnd: report.Dist{P99: ageP99}, Classes: map[string]report.Part{"c": {Published: owed}}}
		return m
	}
	worstFirst := []scenario.Copy{
		fared("", 0, report.Outcomes{Unaccounted: 1}, 0),
		fared(scenario.Slow, 0, report.Outcomes{}, 0),
		fared("", 1000, report.Outcomes{Completed: 998}, 0),
		fared("", 10, report.Outcomes{Completed: 9}, 0),
		fared("", 10, report.Outcomes{Completed: 10}, 9000),
		fared("", 10, report.Outcomes{Completed: 10}, 2),
	}
	for i, worse := range worstFirst {
		assert.Zero(t, phase.Compare(worse, worse))
		for _, better := range worstFirst[i+1:] {
			assert.Positive(t, phase.Compare(worse, better), "%s against %s", worse.Name, better.Name)
			assert.Negative(t, phase.Compare(better, worse), "%s against %s", better.Name, worse.Name)
		}
	}
}

func TestAnExpectationsNameIsReadWhateverTheUsersOwnNamesHold(t *testing.T) {
	for name, want := range map[string][3]string{
		"healthy_isolation":                    {},
		"expect:web/hint:age_p99":              {"web/hint", "age_p99", ""},
		"expect:age_p99:dropped":               {"age_p99", "dropped", ""},
		"expect:svc:eu@prod:queue_max@run:two": {"svc:eu@prod", "queue_max", "run:two"},
	} {
		who, limit, phase := report.Check{Name: name}.Expectation()
		assert.Equal(t, want, [3]string{who, limit, phase}, name)
	}
}
