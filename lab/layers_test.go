package lab_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const labPath = "github.com/pressurelab/pressurelab/lab"

// layers holds the folders under lab, lowest first. A package may import those of its
// own layer and below.
var layers = [][]string{
	{"internal/rules", "internal/input", "internal/list"},
	{"scenario", "mailbox", "telemetry", "internal/storectx"},
	{"bus", "report", "watch", "internal/feed", "internal/store", "durable", "internal/importer"},
	{"internal/model"},
	{"internal/driver"},
	{"."},
	{"labtest", "study", "program", "broker", "cmd", "examples", "experiments"},
}

func within(pkg, folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") }

// layerOf takes a path under lab, and gives -1 for a package that has no layer.
func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(folders []string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return within(pkg, folder) })
	})
}

// listed gives a field of go list, Imports or Deps, for each package under lab.
// Those packages are named by their paths under lab.
func listed(t *testing.T, field string) map[string][]string {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "./...").Output()
	require.NoError(t, err)
	graph := map[string][]string{}
	for line := range strings.Lines(strings.NewReplacer(labPath+"/", "./", labPath, "./.").Replace(string(out))) {
		paths := strings.Fields(line)
		graph[strings.TrimPrefix(paths[0], "./")] = paths[1:]
	}
	require.NotEmpty(t, graph["."])
	return graph
}

func TestImportsPointOneWay(t *testing.T) {
	for pkg, imports := range listed(t, "Imports") {
		require.NotEqual(t, -1, layerOf(pkg), "%s has no layer: give it one here and in docs/contributing.md", pkg)
		for _, path := range imports {
			if imported, ours := strings.CutPrefix(path, "./"); ours {
				assert.LessOrEqual(t, layerOf(imported), layerOf(pkg), "%s imports %s, which is above it", pkg, imported)
			}
		}
	}
}

func TestTheLibrariesKnowNothingOfScenarios(t *testing.T) {
	graph := listed(t, "Deps")
	for _, library := range []string{"mailbox", "durable", "telemetry", "telemetry/forwarder"} {
		require.NotEmpty(t, graph[library])
		assert.False(t, slices.Contains(graph[library], "./scenario"), "%s depends on scenario", library)
	}
}

// It lists what may be compiled, since no list of brokers would stay complete.
func TestImportingLabOrMailboxCompilesNoBrokerPlotMetricsOrTesting(t *testing.T) {
	const histogram = "github.com/HdrHistogram/hdrhistogram-go"
	graph := listed(t, "Deps")
	for pkg, allowed := range map[string][]string{
		"mailbox": {histogram},
		".": {
			histogram, "github.com/agnivade/levenshtein", "github.com/dustin/go-humanize", "github.com/gammazero/deque", "github.com/google/uuid",
			"github.com/rivo/uniseg", "github.com/thejerf/suture", "go.etcd.io/bbolt", "go.yaml.in/yaml", "golang.org/x",
			// gopsutil, and what it needs on each system
			"github.com/shirou/gopsutil", "github.com/tklauser", "github.com/ebitengine/purego", "github.com/go-ole", "github.com/yusufpapurcu/wmi",
		},
	} {
		require.NotEmpty(t, graph[pkg])
		for _, path := range graph[pkg] {
			assert.False(t, within(path, "testing") || within(path, "./report/html"), "%s compiles %s", pkg, path)
			if host, _, _ := strings.Cut(path, "/"); host != "." && strings.Contains(host, ".") {
				assert.True(t, slices.ContainsFunc(allowed, func(module string) bool { return within(path, module) }),
					"%s compiles %s: move it to a package of its own, or allow it here if it is small and general", pkg, path)
			}
		}
	}
}
