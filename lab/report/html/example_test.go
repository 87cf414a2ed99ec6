package html_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"regexp"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report/html"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func ExampleWrite() {
	burst, err := scenario.Profile("burst")
	if err != nil {
		log.Fatal(err)
	}
	r, err := lab.Simulate(context.Background(), burst)
	if err != nil {
		log.Fatal(err)
	}

	var page bytes.Buffer // or a file, or an http.ResponseWriter
	if err := html.Write(&page, r); err != nil {
		log.Fatal(err)
	}
	fmt.Println(regexp.MustCompile("<title>.*</title>").FindString(page.String()))
	// Output: <title>PASS · burst · pressurelab</title>
}
