package main

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/importer"
)

type importCommand struct {
	From  string   `required:"" enum:"kubernetes,omb,k6,vegeta" placeholder:"TOOL" help:"kubernetes for a ScaledObject or an HPA and its Deployment; omb for an OpenMessaging Benchmark workload; k6 or vegeta for their results, in CSV or JSON."`
	Files []string `arg:"" name:"file" sep:"none" help:"The file, or for kubernetes several. One is unpacked if its name ends in .gz."`
}

func (importCommand) Help() string {
	return `Examples:

	pressure import --from kubernetes deployment.yaml scaledobject.yaml > mine.yaml
	pressure import --from omb workload.yaml > mine.yaml
	pressure import --from k6 results.csv.gz > mine.yaml

What could not be carried over is said on standard error, and in comments at the top of the scenario.`
}

func (cmd importCommand) Run(c *console) error {
	im, err := cmd.read()
	if err != nil {
		return fmt.Errorf("cannot import %s: %w", strings.Join(cmd.Files, ", "), err)
	}
	for _, note := range im.Notes {
		fmt.Fprintln(c.stderr, "note:", note)
	}
	return c.print(im.YAML())
}

func (cmd importCommand) read() (importer.Import, error) {
	var files []importer.File
	for _, name := range cmd.Files {
		file, err := os.Open(name)
		if err != nil {
			return importer.Import{}, err
		}
		defer file.Close()
		var r io.Reader = file
		if strings.HasSuffix(name, ".gz") {
			if r, err = gzip.NewReader(file); err != nil {
				return importer.Import{}, err
			}
		}
		files = append(files, importer.File{Name: name, Reader: r})
	}
	return importer.Read(cmd.From, files...)
}
