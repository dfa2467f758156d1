// Command go checks two hosts with the Go library: go run ./examples/go A B.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/wireup"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: go run ./examples/go A B")
	}
	report := pair.Check(open(os.Args[1]), open(os.Args[2]), pair.Options{})
	fmt.Printf("%v: %s\n", report.Verdict, report.Summary)
	for _, finding := range report.Findings {
		fmt.Printf("%s %s: %s\n", finding.Severity, finding.Code, finding.Message)
	}
}

// open reads a snapshot, pasted output or a capture.
func open(path string) *pair.Side {
	read, err := capture.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	side, err := pair.NewSide(read.Host.Name.Or(path), read.Host, wireup.Options{})
	if err != nil {
		log.Fatal(err)
	}
	return side
}
