//go:build linux && cgo

package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/wireup"
)

// writeFixtures writes the snapshots and worker addresses that the C tests read.
func writeFixtures(folder string) error {
	ib := hostgen.Cluster{Network: hostgen.InfiniBand, Rails: 2, GPUs: 2}
	roce := hostgen.Cluster{Network: hostgen.RoutedRoCE, Rails: 2}
	dgx := hostgen.Cluster{Shape: hostgen.DGXH100}
	twoPartitions, noRoutes := ib.Host(0), roce.Host(0)
	for i := range twoPartitions.Devices {
		port := &twoPartitions.Devices[i].Ports[0]
		port.PKeys = append(port.PKeys, host.PKeyEntry{Index: len(port.PKeys), PKey: 0x8001})
	}
	noRoutes.IPv4 = host.Routing{}

	var failures error
	write := func(name string, data []byte, err error) {
		failures = errors.Join(failures, err, os.WriteFile(filepath.Join(folder, name), data, 0o600))
	}
	for name, h := range map[string]*host.Host{"ib": ib.Host(0), "roce": roce.Host(0), "ib-two-partitions": twoPartitions, "roce-no-routes": noRoutes, "roce-peer": roce.Host(1), "dgx": dgx.Host(0), "dgx-peer": dgx.Host(1)} {
		var snapshot bytes.Buffer
		err := host.Encode(&snapshot, h)
		write(name+".json", snapshot.Bytes(), err)
	}
	for name, h := range map[string]*host.Host{"ib-peer": ib.Host(1), "roce-peer": roce.Host(1)} {
		worker, err := wireup.Open(h, wireup.Options{PID: 1})
		if err != nil {
			return err
		}
		packed, _, err := worker.Address()
		write(name+".worker", packed, err)
	}
	return failures
}
