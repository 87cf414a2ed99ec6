package compare

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Difference is a setting that is not the same in both reports. A side that
// does not have it is empty.
type Difference struct {
	Path string `json:"path"` // such as "phases.overload.rate"
	Old  string `json:"old"`
	New  string `json:"new"`
}

type machine struct {
	Clock report.Clock `json:"clock"`
	*report.Environment
}

func differences[T scenario.Scenario | machine](before, after T) []Difference {
	found := []Difference{}
	old, now := settings(before), settings(after)
	all := maps.Clone(old)
	maps.Copy(all, now)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if old[path] != now[path] {
			found = append(found, Difference{path, old[path], now[path]})
		}
	}
	return found
}

// settings spells a value as a report does, one path to each leaf.
func settings[T scenario.Scenario | machine](value T) map[string]string {
	var tree any
	text, err := json.Marshal(value)
	if err == nil {
		d := json.NewDecoder(bytes.NewReader(text))
		d.UseNumber() // a seed has more digits than a float
		err = d.Decode(&tree)
	}
	if err != nil {
		return map[string]string{"error": err.Error()}
	}
	leaves := map[string]string{}
	flatten(leaves, "", tree)
	return leaves
}

// flatten goes by name where a list's items have one, so that an added phase
// does not make every later one differ. The list's own leaf keeps their order.
func flatten(leaves map[string]string, prefix string, node any) {
	path := strings.TrimSuffix(prefix, ".")
	switch node := node.(type) {
	case map[string]any:
		for key, child := range node {
			flatten(leaves, prefix+key+".", child)
		}
	case []any:
		var names []string
		for i, item := range node {
			fields, _ := item.(map[string]any)
			name, named := fields["name"].(string)
			if named {
				names = append(names, name)
				delete(fields, "name")
			} else {
				name = strconv.Itoa(i + 1)
			}
			flatten(leaves, prefix+name+".", item)
		}
		leaves[path] = strings.Join(names, ", ")
	default:
		leaves[path] = fmt.Sprint(node)
	}
}
