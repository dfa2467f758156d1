package host_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
)

// BenchmarkDecode reads the snapshot of an 8-rail host, beside encoding/json reading it into any and into a Host.
func BenchmarkDecode(b *testing.B) {
	var line bytes.Buffer
	require.NoError(b, host.Encode(&line, hostgen.Cluster{Network: hostgen.RoutedRoCE, GPUs: 8}.Host(7)))
	run := func(name string, decode func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(line.Len()))
			for b.Loop() {
				if err := decode(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("reachwire", func() error { _, err := host.Decode(line.Bytes()); return err })
	run("json", func() error { return json.Unmarshal(line.Bytes(), new(any)) })
	run("json-typed", func() error { return json.Unmarshal(line.Bytes(), new(host.Host)) })
}
