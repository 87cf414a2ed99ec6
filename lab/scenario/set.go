package scenario

import (
	"cmp"
	"errors"
	"reflect"
	"strconv"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/input/document"
)

// Set changes one setting, as the flag --set PATH=VALUE does. A path is a
// top-level field, or the name of a phase, subscriber, class, tenant or resource
// and its field: payload, overload.rate, slow_c.buffer.limit. The value is written as
// in a file; it may be a whole section in braces, or null to remove one. A
// policy's new use drops the options that only the old one had.
//
// Set checks the value in itself, and leaves the rules between values to
// [Scenario.Resolve], so the order of several calls rarely matters. It changes
// neither copies of s nor, on an error, s itself.
func (s *Scenario) Set(path, value string) error {
	path = strings.TrimSpace(path)
	changed, err := s.with(path, strings.TrimSpace(value))
	if err != nil {
		prefix := input.Bare(path) + ": "
		return errors.New(prefix + strings.ReplaceAll(err.Error(), "\n", "\n"+prefix))
	}
	*s = changed
	return nil
}

func (s Scenario) with(path, value string) (Scenario, error) {
	to, err := s.finder().find(path)
	if err != nil {
		return s, err
	}
	n, err := parseSetting(to, value)
	if err != nil {
		return s, err
	}
	before := s
	s = s.Clone()
	if to.at[0] == "classes" {
		s.Classes = s.classes()
	}
	if to.form == document.Weight {
		s.fillShares() // or one new share would leave the rest with none
	}
	err = document.Edit(reflect.ValueOf(&s).Elem(), to.at, func(v reflect.Value) error {
		if n.Shape == document.Null {
			return document.ErrRemove
		}
		c := document.NewChecker("", parseScalar)
		c.Decode(v, to.form, nil, n)
		return c.Err(Scenario{}.pathOf)
	})
	if err != nil {
		return s, err
	}
	if to.form == document.Weight && unweighted(s.list(to.at[0])) {
		return s, errors.New("would leave every share at zero; raise another first")
	}
	s.dropLeftovers(to.at, before)
	return s, nil
}

func parseSetting(to target, value string) (*document.Node, error) {
	// Outside a file, text needs no quotes to hold a colon or a hash.
	if document.IsScalar(to.typ) && value != "" && value != "null" && !strings.ContainsAny(value[:1], `"'`) {
		return &document.Node{Shape: document.Scalar, Text: value}, nil
	}
	return document.Parse(value)
}

// dropLeftovers removes what belonged to the old value of a setting.
func (s *Scenario) dropLeftovers(at place, before Scenario) {
	if len(at) < 3 {
		return
	}
	n, _ := strconv.Atoi(at[1])
	switch last := at[len(at)-1]; {
	case at[0] == "phases" && len(at) == 3 && last == "trace":
		s.Phases[n-1].Recorded = nil
	case at[0] == "phases" && len(at) == 3 && last == "rates":
		s.Phases[n-1].Series, s.Phases[n-1].RatesDir, s.Phases[n-1].Reading = nil, "", ""
	case at[0] == "phases" && len(at) == 3 && (last == "column" || last == "rates_are") && s.Phases[n-1].Rates != "":
		s.Phases[n-1].Series = nil
	case at[0] == "subscribers" && len(at) == 3 && last == "service_file":
		s.Subscribers[n-1].ServiceQuantiles, s.Subscribers[n-1].ServiceDir = nil, ""
	case at[0] == "subscribers" && len(at) == 3 && last == "service_column" && s.Subscribers[n-1].ServiceFile != "":
		s.Subscribers[n-1].ServiceQuantiles = nil
	case at[0] == "subscribers" && len(at) == 4 && at[2] == "autoscale" && last == "min" && n <= len(before.Subscribers):
		if old := before.Subscribers[n-1]; old.Autoscale != nil && old.Members == *cmp.Or(old.Autoscale.Min, new(1)) {
			s.Subscribers[n-1].Members = 0 // so that it still starts at its minimum
		}
	case at[0] == "classes" && len(at) == 3 && last == "body":
		s.Classes[n-1].Messages = nil
	case at[0] == "subscribers" && len(at) == 5 && at[2] == "policy" && (last == "use" || last == "order"):
		policies := s.Subscribers[n-1].Policy
		if p := policies[at[3]]; last == "use" || p.Use == Coalesce {
			policies[at[3]] = p.fitted()
		}
	}
}
