// Portable type-checks the module in the folder that it is given, with its tests and
// all that it imports, for each system and without cgo. That finds what a build for
// the system would, and spares generating the code of every dependency three times.
package main

import (
	"fmt"
	"log"
	"os"

	"golang.org/x/tools/go/packages"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: portable FOLDER")
	}
	for _, system := range []string{"linux", "darwin", "windows"} {
		loaded, err := packages.Load(&packages.Config{
			Mode:       packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedSyntax,
			Dir:        os.Args[1],
			Env:        append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0"),
			BuildFlags: []string{"-tags=pressure"},
			Tests:      true,
		}, "./...")
		if err != nil {
			log.Fatal(err)
		}
		if packages.PrintErrors(loaded) > 0 {
			log.Fatalf("it does not compile for %s", system)
		}
		fmt.Printf("%s: %d packages\n", system, len(loaded))
	}
}
