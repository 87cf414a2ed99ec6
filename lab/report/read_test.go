package report_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/fake"
)

func TestASavedReportReadsBackHoweverItWasSaved(t *testing.T) {
	original := troubled().Judged()
	clean := string(saved(t, original))
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for name, file := range map[string]string{
		"as written":             clean,
		"by Notepad":             "\ufeff" + crlf,
		"by PowerShell":          utf16,
		"with a field to ignore": strings.Replace(clean, "{", `{"added_later": [1], "unknown": null,`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			r, err := report.Read(strings.NewReader(file))
			require.NoError(t, err)
			assert.NoError(t, r.Verify())
			assert.Equal(t, clean, string(saved(t, r)))
			assert.Equal(t, text(t, original), text(t, r))
		})
	}
}

// The file is never rewritten: it stands for the reports that users have kept.
func TestAReportOfFormat1StillVerifies(t *testing.T) {
	r, err := report.Load("../../testdata/format1/report.json")
	require.NoError(t, err)
	assert.NoError(t, r.Verify())
	assert.Equal(t, report.Fail, r.Verdict)
	commands, _ := r.Account("audit log", "command")
	assert.EqualValues(t, 100, commands.Dropped)
	stats, _ := r.Stats("overload", "web-2")
	assert.EqualValues(t, 910, stats.AgeEnd.P99)
}

func TestReportsOfTheSecondReleaseKeepTheirVerdicts(t *testing.T) {
	for name, want := range map[string]struct {
		verdict           report.Verdict
		published, failed int64
	}{"work-queue": {report.Fail, 2200, 0}, "dead-letters": {report.Pass, 500, 110}} {
		r, err := report.Load("../../testdata/format1/f3d9e86/" + name + ".json")
		require.NoError(t, err)
		assert.NoError(t, r.Verify())
		assert.Equal(t, want.verdict, r.Verdict)
		jobs, _ := r.Account("worker", "job")
		assert.Equal(t, want.published, jobs.Published)
		assert.Equal(t, want.failed, jobs.Failed)
		assert.True(t, strings.HasSuffix(text(t, r), strings.ToUpper(string(want.verdict))+"\n"))
	}
}

func TestABadFileGetsAnErrorThatNamesTheCause(t *testing.T) {
	good := string(saved(t, troubled().Judged()))
	edit := func(old, new string) string { return strings.Replace(good, old, new, 1) }
	for says, file := range map[string]string{
		"empty":                           " \n",
		"not a JSON report":               "phase=baseline published=1000",
		"not valid JSON":                  edit(`"clock": "real",`, `"clock": real,`),
		"cut short":                       good[:len(good)/2],
		"use a newer pressure":            `{"format": 2, "phases": "of another shape"}`,
		"no report format 0":              edit(`"format": 1`, `"format": 0`),
		"conservation is missing":         edit(`"conservation": [`, `"x": [`),
		"format is missing":               `{"subscribers": [], "name": "a scenario"}`,
		"verdict is given twice":          edit(`"clock"`, `"verdict": "pass", "clock"`),
		`the verdict "ok"`:                edit(`"verdict": "fail"`, `"verdict": "ok"`),
		"phases.planned cannot hold":      edit(`"planned": 600`, `"planned": "many"`),
		"a file holds one report":         good + good,
		"9 rows for 5,001 subscribers":    edit(`"count": 2`, `"count": 5000`),
		"in scenario":                     edit(`"duration": "1s"`, `"duration": "soon"`),
		"window 1 is empty":               edit(`"windows": [`, `"windows": [{},`),
		"the field windows is not a list": edit(`"windows": [`, `"windows": 3, "x": [`),
	} {
		_, err := report.Read(strings.NewReader(file))
		assert.ErrorContains(t, err, says)
	}
}

func TestAFaultInAReportIsGivenItsLine(t *testing.T) {
	good := string(saved(t, troubled().Judged()))
	for _, tc := range []struct{ old, new, says string }{
		{`"clock": "real"`, `"clock": real`, "not valid JSON"},
		{`"clock": "real"`, `"clock" "real"`, "not valid JSON"},
		{`"clock": "real"`, `clock: "real"`, "not valid JSON"},
		{`"clock": "real",`, "\"clock\": \"real,", "not valid JSON"},
		{`"planned": 600`, `"planned": NaN`, "not valid JSON"},
		{`"queue":`, `"queue"::`, "not valid JSON"},
		{`"planned": 600`, `"planned": 600.5`, "the field phases.planned cannot hold this number 600.5"},
		{`"planned": 600`, `"planned": null`, "the field planned cannot hold this null"},
		{`"p99": 0`, `"p99" : null`, "the field p99 cannot hold this null"},
		{`"start_ms":0`, `"start_ms":null`, "the field start_ms cannot hold this null"},
		{`"format": 1`, `"format": null`, "the field format cannot hold this null"},
	} {
		before, after, found := strings.Cut(good, tc.old)
		require.True(t, found, tc.old)
		_, err := report.Read(strings.NewReader(before + tc.new + after))
		assert.ErrorContains(t, err, fmt.Sprintf("line %d: %s", 1+strings.Count(before, "\n"), tc.says), tc.new)
	}
}

func TestTheWordNullIsStillText(t *testing.T) {
	run := troubled()
	run.Notes = []string{"null", `"count": null`, "count", "null"}
	r, err := report.Read(bytes.NewReader(saved(t, run.Judged())))
	require.NoError(t, err)
	assert.Equal(t, run.Notes, r.Notes)
}

func TestAReportCutAnywhereIsRefusedAsCutShort(t *testing.T) {
	good := bytes.TrimSpace(saved(t, fake.Flawless(tenCommands).Judged()))
	for n := len(good) - 1; n > 0; n -= 1 + (len(good)-n)/20 {
		_, err := report.Read(bytes.NewReader(good[:n]))
		require.ErrorContains(t, err, "cut short", "at byte %d", n)
	}
}

func TestAFilePastTheLimitIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "huge.json")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Truncate(path, 2<<30+1))
	_, err := report.Load(path)
	assert.ErrorContains(t, err, "huge.json: larger than the limit of 2 GiB")
}

func TestVerifyCatchesAnEditedReport(t *testing.T) {
	for name, tc := range map[string]struct {
		edit func(fake.Run)
		says string
	}{
		"the verdict":       {func(r fake.Run) { r.Verdict = report.Pass }, "its verdict is pass"},
		"a check's verdict": {func(r fake.Run) { r.Checks[0].Verdict = report.Pass }, "conservation pass"},
		"an observed value": {func(r fake.Run) { r.Checks[0].Observed = 0 }, "observed 3 events"},
		"a limit":           {func(r fake.Run) { r.Checks[0].Limit = 5 }, "limit 5 events"},
		"a check taken out": {func(r fake.Run) { r.Checks = r.Checks[1:] }, "a check is missing: conservation"},
		"a check made up":   {func(r fake.Run) { r.Checks = append(r.Checks, report.Check{Name: "recovery"}) }, "the check recovery"},
		"a check repeated":  {func(r fake.Run) { r.Checks = append(r.Checks, r.Checks[2]) }, "twice"},
		"a measurement":     {aged("", "web-2", 900), "expect:web:age_p99"},
		"a late check gone": {func(r fake.Run) {
			r.Checks = slices.DeleteFunc(r.Checks, func(c report.Check) bool { return c.Name == "healthy_isolation" })
		}, "past the limit of healthy_isolation"},
		"a count":             {func(r fake.Run) { r.Row("web-1", "hint").Completed++ }, "the outcomes add up to 2,201"},
		"a row taken out":     {func(r fake.Run) { r.Conservation = r.Conservation[1:] }, "no row for web-1/dashboard"},
		"a row made up":       {func(r fake.Run) { r.Conservation = append(r.Conservation, report.Account{Subscriber: "x"}) }, "1 row too many"},
		"a phase taken out":   {func(r fake.Run) { r.Phases = r.Phases[1:] }, "phase baseline is missing"},
		"a subscriber gone":   {func(r fake.Run) { delete(r.In("baseline").Subscribers, "web-1") }, "no figures for web-1"},
		"a phase's count":     {func(r fake.Run) { r.Edit("baseline", "web-1", func(s *report.Stats) { s.Completed-- }) }, "599"},
		"a window taken out":  {func(r fake.Run) { r.Windows = slices.Delete(r.Windows, 1, 2) }, "jump from 1 s to 2 s"},
		"the last window cut": {func(r fake.Run) { r.Windows = r.Windows[:2] }, "stop at 2 s"},
		"the fairness":        {func(r fake.Run) { r.Fairness[0].Jain = 0.5 }, "fairness"},
		"a loss hidden with care": {func(r fake.Run) {
			row := r.Row("audit log", "hint")
			row.Completed, row.Unaccounted = row.Published, 0
			r.Judge()
		}, "unaccounted is 0 in the conservation table and 3 in the total"},
	} {
		t.Run(name, func(t *testing.T) {
			run := troubled()
			require.NoError(t, run.Judged().Verify())
			tc.edit(run)
			assert.ErrorContains(t, run.Verify(), tc.says)
		})
	}
}

func TestNoCheckCanBeTakenOutOrMadeToPass(t *testing.T) {
	for i, c := range troubled().Judged().Checks {
		r := troubled().Judged()
		r.Checks = slices.Delete(r.Checks, i, i+1)
		assert.ErrorContains(t, r.Verify(), "checksum", "without %s", c.Name)
		r.Checksum = ""
		assert.ErrorContains(t, r.Verify(), "checksum", "without %s and the checksum", c.Name)

		r = troubled().Judged()
		r.Checks[i].Verdict, r.Checks[i].Limit = report.Pass, 1e9
		assert.ErrorContains(t, r.Verify(), "checksum", "with a higher limit on %s", c.Name)
	}
}

func TestVerifyDoesNotMindWording(t *testing.T) {
	r := troubled().Judged()
	r.Checks[0].Detail, r.Warnings = "as another release put it", nil
	require.NoError(t, r.Verify())
	assert.Equal(t, "as another release put it", r.Checks[0].Detail)
}

func TestTheReportOfADeadWorkerVerifies(t *testing.T) {
	run := fake.Flawless(hints)
	losing(1000)(run)
	run.Workers = []report.Worker{{Name: "w1", Subscribers: []string{"a"}, Died: true}}
	delete(run.Total.Subscribers, "a")
	delete(run.In("load").Subscribers, "a")
	assert.NoError(t, run.Judged().Verify())
	assert.Contains(t, text(t, run.Report), "a (died)")
}

func FuzzWhateverIsReadCanBeJudgedAndWritten(f *testing.F) {
	f.Add(saved(f, troubled().Judged()))
	f.Add([]byte(`{"format":1,"verdict":"pass","clock":"sim","ending":{"reason":"no_progress"},"scenario":{"classes":[{"name":"c","kind":"state"}],
"subscribers":[{"name":"a","role":"slow","controller":{}}],"phases":[{"name":"p","role":"recovery","duration":"1s","rate":1}],"slo":{"recovery":{"within":"1s"}},
"expect":{"a/c":{"age_p99":"1s"}}},"checks":[{}],"phases":[{"name":"p","planned":1,"subscribers":{"a":{}}}],"total":{},"conservation":[{}],"stuck":[{}],
"transitions":[{},{}],"windows":[{"end_ms":1,"phase":"p"}]}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		r, err := report.Read(bytes.NewReader(file))
		if err != nil {
			return
		}
		_ = r.Verify()
		require.NotContains(t, text(t, r), "\x1b")
		require.NoError(t, r.WriteBenchmark(io.Discard))
		r.Judge()
		require.NotContains(t, text(t, r), "\x1b")
	})
}
