package labtest

import (
	"errors"
	"flag"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/compare"
)

// The prefix leaves -update to the golden files of the package under test.
var update = flag.Bool("labtest.update", false, "rewrite the baselines of labtest.Baseline")

// Baseline compares a run with the report saved at path, as pressure compare does, and
// fails the test unless it shows no regression. Tolerances are written as for that
// command: "age_p99=20ms".
//
// With go test -labtest.update it saves the run there instead. Without that flag a
// missing baseline is a failure, so that one which was never committed cannot pass.
func Baseline(t testing.TB, r *lab.Report, path string, tolerances ...string) {
	t.Helper()
	allowed, err := compare.ParseTolerances(tolerances...)
	if err != nil {
		t.Fatal(err)
	}
	if *update {
		if r.Ending.Reason == report.Interrupted {
			t.Fatalf("saving the baseline: the run was interrupted, so %s stays as it was", path)
		}
		if err := save(path, r.WriteJSON); err != nil {
			t.Fatalf("saving the baseline: %v", err)
		}
		t.Log("saved the baseline", path)
		return
	}
	before, err := report.Load(path)
	if err == nil {
		err = before.Verify()
	}
	if errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("there is no baseline %s: save one, and commit it\n%s -labtest.update", path, command(t))
	} else if err != nil {
		t.Fatalf("the baseline %s cannot be used: %v\n-labtest.update saves a new one", path, err)
	}
	c := compare.Reports(before, r, allowed)
	worse := func(check compare.CheckChange) bool { return check.Verdict() != report.Pass }
	// A baseline may record a run that is meant to fail.
	if c.Regressed() || c.Unmatched || slices.ContainsFunc(c.Checks, worse) {
		var text strings.Builder
		_ = c.WriteText(&text) // a Builder cannot fail
		t.Errorf("against the baseline %s:\n%s%s\n-labtest.update accepts this run as the baseline\n%s", path, &text, saveArtifacts(t, r), command(t))
	}
}
