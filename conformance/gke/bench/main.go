//go:build linux

// Command bench measures "reachwire gke" on 1,500 and 15,000 nodes of the size
// that GKE reports: from a JSON dump, a YAML dump and a server on loopback.
//
// Usage: bench REACHWIRE
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reachwire/reachwire/conformance/internal/cost"
	"github.com/reachwire/reachwire/internal/testkit/gketest"
)

const (
	small, large = 1500, 15000
	runs         = 3
	memoryTarget = 300 // MiB
	ratioTarget  = 12
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: bench REACHWIRE")
	}
	cost.Exit(compare(os.Args[1]))
}

func compare(binary string) error {
	dir, err := os.MkdirTemp("", "gke-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for _, source := range []string{"JSON dump", "YAML dump", "paged list"} {
		few, errFew := measure(binary, source, dir, small)
		many, errMany := measure(binary, source, dir, large)
		if err := errors.Join(errFew, errMany); err != nil {
			return err
		}
		ratio := many.CPU / few.CPU
		fmt.Printf("gke %s, 15,000 nodes: peak %d MiB, target under %d: %s\n", source, many.Mebibytes, memoryTarget, cost.Verdict(many.Mebibytes < memoryTarget))
		fmt.Printf("gke %s, CPU time: %.2f s for 15,000 nodes, %.2f s for 1,500, ratio %.1f, target at most %d: %s\n",
			source, many.CPU, few.CPU, ratio, ratioTarget, cost.Verdict(ratio <= ratioTarget))
	}
	return nil
}

func measure(binary, source, dir string, nodes int) (cost.Cost, error) {
	f := newFleet(nodes)
	path := filepath.Join(dir, "input")
	flag, err := "--from", error(nil)
	if source == "paged list" {
		server := httptest.NewServer(gketest.Pages(f.size(), f.object))
		defer server.Close()
		flag, err = "--kubeconfig", os.WriteFile(path, []byte(gketest.Kubeconfig(server.URL)), 0o600)
	} else {
		err = f.dump(path, source == "YAML dump")
	}
	if err != nil {
		return cost.Cost{}, err
	}
	var total cost.Cost
	for i := 0; i < runs && err == nil; i++ {
		err = total.Measure(fmt.Sprintf("usable: %d of %d GPU nodes", nodes, nodes), binary, "gke", flag, path)
	}
	return total, err
}

// A fleet makes its nodes on demand: a child's peak memory starts from its parent's.
type fleet struct {
	cluster  *gketest.Cluster
	networks []gketest.Object
	nodes    int
	bulk     gketest.Object
}

func newFleet(nodes int) fleet {
	c := &gketest.Cluster{}
	c.AddNetworks("NetDevice", gketest.GPUNICs...)
	var images, conditions []gketest.Object
	for _, name := range gketest.Series("example.com/team/image-", 0, 25) {
		images = append(images, gketest.Object{"names": []string{name + "@sha256:" + strings.Repeat("5c", 32), name + ":v1"}, "sizeBytes": 1 << 30})
	}
	for _, kind := range gketest.Series("Condition", 0, 15) {
		conditions = append(conditions, gketest.Condition(kind, "False", "NothingIsWrong"))
	}
	return fleet{c, c.Objects(), nodes, gketest.Object{"images": images, "conditions": conditions}}
}

func (f fleet) size() int { return len(f.networks) + f.nodes }

func (f fleet) object(i int) (kind string, object gketest.Object) {
	if i < len(f.networks) {
		return f.networks[i]["kind"].(string), f.networks[i]
	}
	labels := gketest.Object{}
	for _, key := range gketest.Series("example.com/label-", 0, 25) {
		labels[key] = "value"
	}
	pool := fmt.Sprint("pool-", i/100)
	object = f.cluster.NodeObject(gketest.Node{Name: fmt.Sprint("gke-", pool, "-", i), Pool: pool, Shape: gketest.Mega, Networks: gketest.GPUNICs, Labels: labels}, i)
	for key, value := range f.bulk {
		object["status"].(gketest.Object)[key] = value
	}
	return "Node", object
}

// dump writes the fleet in kubectl's layout.
func (f fleet) dump(path string, asYAML bool) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	head, separator, tail := "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n", ",\n", "\n    ],\n    \"kind\": \"List\"\n}\n"
	marshal := func(object gketest.Object) ([]byte, error) { return json.MarshalIndent(object, "        ", "    ") }
	if asYAML {
		head, separator, tail = "apiVersion: v1\nitems:\n", "", "kind: List\n"
		marshal = func(object gketest.Object) ([]byte, error) { return yaml.Marshal([]gketest.Object{object}) }
	}
	for i := 0; i < f.size() && err == nil; i++ {
		_, object := f.object(i)
		var text []byte
		text, err = marshal(object)
		fmt.Fprintf(out, "%s%s", head, text)
		head = separator
	}
	fmt.Fprint(out, tail)
	return errors.Join(err, out.Flush(), file.Close())
}
