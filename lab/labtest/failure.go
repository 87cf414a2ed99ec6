package labtest

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/report"
)

const fewLosses = 5

// explain says which promises a run broke, or why it cannot tell.
func explain(r *lab.Report) string {
	var b strings.Builder
	clock := string(r.Clock) + " clock"
	if r.Environment != nil && r.Environment.VirtualTime {
		clock = "virtual time"
	}
	fmt.Fprintf(&b, "%s: scenario %q, seed %d, %s\n", strings.ToUpper(string(r.Verdict)), r.Scenario.Name, *r.Scenario.Seed, clock)
	for _, check := range r.Unmet() {
		fmt.Fprintf(&b, "\n%s", check.Explain())
	}
	// The list is cut, so what a policy shed on purpose goes last.
	var lost, shed []report.Loss
	for _, loss := range r.Losses {
		if loss.Outcome == report.Sampled || loss.Outcome == report.Stale {
			shed = append(shed, loss)
		} else {
			lost = append(lost, loss)
		}
	}
	for _, loss := range append(lost, shed...)[:min(len(r.Losses), fewLosses)] {
		if loss.Outcome == report.Pending {
			fmt.Fprintf(&b, "\nleft: %s", loss)
		} else {
			fmt.Fprintf(&b, "\nlost: %s", loss)
		}
	}
	for _, note := range r.Notes {
		fmt.Fprintf(&b, "\nnote: %q", note)
	}
	if r.Stacks != "" && !keepsArtifacts() {
		fmt.Fprintf(&b, "\n\n%s", r.Stacks)
	}
	return b.String()
}

// saveArtifacts gives each run of a test its own folder, and says where that is.
func saveArtifacts(t testing.TB, r *lab.Report) string {
	t.Helper()
	dir, err := os.MkdirTemp(t.ArtifactDir(), "run-")
	if err == nil {
		err = errors.Join(save(filepath.Join(dir, "report.txt"), r.WriteText), save(filepath.Join(dir, "report.json"), r.WriteJSON))
	}
	if err == nil && r.Stacks != "" {
		err = os.WriteFile(filepath.Join(dir, "stacks.txt"), []byte(r.Stacks), 0o666)
	}
	switch {
	case err != nil:
		t.Errorf("saving the report: %v", err)
		return "the report was not saved"
	case !keepsArtifacts():
		return "-artifacts keeps the whole report"
	}
	return "the whole report is in " + dir
}

// save makes the file's folder, and leaves an earlier file alone unless write succeeds.
func save(path string, write func(io.Writer) error) error {
	var text bytes.Buffer
	if err := errors.Join(write(&text), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o666)
}

func keepsArtifacts() bool {
	artifacts := flag.Lookup("test.artifacts")
	return artifacts != nil && artifacts.Value.String() == "true"
}

// command is what to paste into a shell to run this test again, built as it is now.
func command(t testing.TB) string {
	words, pkg := []string{"reproduce: go test"}, ""
	if build, ok := debug.ReadBuildInfo(); ok {
		pkg = strings.TrimSuffix(build.Path, ".test")
		for _, setting := range build.Settings {
			if setting.Key == "-tags" || setting.Key == "-race" {
				words = append(words, setting.Key+"="+setting.Value)
			}
		}
	}
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	pattern := input.ShellWords(strings.Join(levels, "/"))
	return strings.Join(append(words, "-count=1 -artifacts -run", pattern, cmp.Or(pkg, ".")), " ")
}
