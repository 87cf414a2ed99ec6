package scenario

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/list"
)

//go:embed profiles/*.yaml
var profiles embed.FS

// Profiles names the built-in profiles, in alphabetical order.
func Profiles() []string {
	files, _ := profiles.ReadDir("profiles") // embedded, so it cannot fail
	names := list.Map(files, func(file fs.DirEntry) string { return strings.TrimSuffix(file.Name(), ".yaml") })
	slices.Sort(names)
	return names
}

// ProfileSource returns a built-in profile as a commented file to start from.
func ProfileSource(name string) ([]byte, error) {
	known := strings.ToLower(strings.TrimSpace(name))
	if !slices.Contains(Profiles(), known) {
		return nil, fmt.Errorf("there is no profile %s; %s", input.Quote(name), input.Suggest(name, Profiles()))
	}
	return profiles.ReadFile(path.Join("profiles", known+".yaml"))
}

// Profile returns a built-in profile, unresolved.
func Profile(name string) (Scenario, error) {
	source, err := ProfileSource(name)
	if err != nil {
		return Scenario{}, err
	}
	return Parse(name, source)
}
