// Package filekind tells what a file holds, so that no output replaces a user's data.
package filekind

import (
	"bytes"
	"errors"
	"io"
	"os"
	"reflect"
	"regexp"

	"github.com/reachwire/reachwire/fabric/gke"
	"github.com/reachwire/reachwire/fabric/topology"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/opener"
	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/read/paste"
	"github.com/reachwire/reachwire/internal/read/readings"
	"github.com/reachwire/reachwire/internal/textline"
)

// A Kind is a kind of content, in words that can follow "holds".
type Kind string

// The kinds that reachwire never reads.
const (
	Empty         Kind = "nothing"
	Other         Kind = "something else"
	Page          Kind = "a web page"
	HealthTable   Kind = "a table of health results"
	Samples       Kind = "a monitor's samples"
	SchedulerFile Kind = "a topology for a scheduler"
)

// The kinds that it reads.
const (
	Archive       Kind = "an archive or compressed data"
	Snapshot      Kind = "a snapshot"
	Fleet         Kind = "the snapshots of a fleet"
	ToolsOutput   Kind = "the output of a host's tools"
	JobLog        Kind = "a job's log"
	State         Kind = "a health state"
	Manifest      Kind = "a health manifest"
	TopologyJSON  Kind = "a topology in JSON"
	Topology      Kind = "an inventory or a scan of a fabric"
	SlurmTopology Kind = "a topology of Slurm's"
	NameMap       Kind = "a name map"
	Kubernetes    Kind = "Kubernetes objects or settings"
	Shapes        Kind = "machine shapes"
	Hex           Kind = "an address or a key in hex"
)

// IsInput reports whether some command reads files of this kind.
func (k Kind) IsInput() bool {
	switch k {
	case Empty, Other, Page, HealthTable, Samples, SchedulerFile:
		return false
	}
	return true
}

// headBytes is how much of a file tells its kind.
const headBytes = 1 << 20

type test func(head []byte) bool

func matches(pattern string) test {
	return func(head []byte) bool { return regexp.MustCompile(pattern).Match(head) }
}

// tests is tried in order. Our own outputs come first, since a reader may accept
// them too. A pattern is preferred to a reader, as it also knows a damaged file.
var tests = []struct {
	kind Kind
	is   test
}{
	{Empty, matches(`^\s*$`)},
	{Page, matches(`(?i)^\s*<(!doctype html|html|svg)\b`)},
	{HealthTable, matches(`^host,status,ports,link,`)},
	{Samples, matches(`^\{"time":"[^"]*","host":`)},
	{SchedulerFile, matches(`^(#.*\n|---\n|\n)*apiVersion: nfd\.k8s-sigs\.io/`)},
	{SlurmTopology, matches(`(?i)^(#.*\n|---\n|\s*\n)*(- topology:|(Switch|Block)Name=|BlockSizes=)`)},
	{TopologyJSON, matches(`^\{\s*"summary": "[^"]*",\s*"levels":`)},
	{State, isState},
	{Fleet, matches(`(?s)"reachwire"\s*:\s*\d.*"reachwire"\s*:\s*\d`)},
	{Snapshot, matches(`"reachwire"\s*:\s*\d`)},
	{JobLog, matches(`\bUCX +(FATAL|ERROR|WARN|DIAG|INFO|DEBUG|TRACE)\b|\bNCCL (INFO|WARN)\b`)},
	{Kubernetes, matches(`(?m)^[\s{-]*"?apiVersion"?\s*:`)},
	{Hex, matches(`^\s*((worker:|device:|0x)?[0-9a-fA-F]{8,}\s*)+$`)},
	{NameMap, matches(`^(\s*#.*\n)*\s*0x[0-9a-fA-F]{1,16}\s+"`)},
	{Topology, matches(`(?m)^((groups|levels|blocks|switches):|(switch|ca)guid=0x)`)},
	{Manifest, isManifest},
	{Shapes, isShapes},
	{ToolsOutput, isToolsOutput},
	{Topology, isTopology},
}

// Of returns the kind of the regular file at path.
func Of(path string) (Kind, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, headBytes))
	if err != nil {
		return "", err
	}
	if opener.IsPacked(raw) {
		return Archive, nil
	}
	head := textline.Decode(raw)
	if end := bytes.LastIndexByte(head, '\n'); len(raw) == headBytes && end > headBytes/4 {
		head = head[:end+1]
	}
	for _, t := range tests {
		if t.is(head) {
			return t.kind, nil
		}
	}
	return Other, nil
}

// isState also knows a state file that was cut short.
func isState(head []byte) bool {
	const opening = `{"reachwire_state"`
	return matches(`(?s)^\s*\{(.*,)?\s*"reachwire_state"`)(head) || bytes.Equal(head, []byte(opening[:min(len(head), len(opening))]))
}

func isManifest(head []byte) bool {
	manifest, err := health.ParseManifest(head)
	return err == nil && !reflect.DeepEqual(manifest, &health.Manifest{})
}

func isShapes(head []byte) bool {
	shapes, err := gke.DefaultShapes().Override(bytes.NewReader(head), "")
	return err == nil && !reflect.DeepEqual(shapes, gke.DefaultShapes())
}

func isToolsOutput(head []byte) bool {
	var several *paste.SeveralHostsError
	_, err := paste.Parse(head)
	return err == nil || errors.As(err, &several) || readings.ApplySaved(&host.Host{}, head) == nil
}

func isTopology(head []byte) bool {
	_, err := topology.Read("", bytes.NewReader(head))
	return err == nil
}
