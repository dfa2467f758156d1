//go:build linux && cgo

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/fuzz/fuzztest"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/ops/fleet"
	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// drawHosts gives two hosts, tidy or as vendors build them, with ports in every state and facts that are missing.
func drawHosts(t *rapid.T) [2]*host.Host {
	drawn := fuzztest.Pairs().Draw(t, "pair")
	hosts := [2]*host.Host{drawn.A.Clone(), drawn.B.Clone()}
	if shape := rapid.SampledFrom([]hostgen.Shape{"", "", "", hostgen.DGXH100, hostgen.GB200, hostgen.DualPortCPU}).Draw(t, "shape"); shape != "" {
		hosts = [2]*host.Host{hostgen.Cluster{Shape: shape}.Host(0), hostgen.Cluster{Shape: shape}.Host(1)}
	}
	hosts[0].UCX.Env, hosts[1].UCX.Env = drawn.EnvA, drawn.EnvB
	h := hosts[rapid.IntRange(0, 1).Draw(t, "host")]
	port := &h.Devices[rapid.IntRange(0, len(h.Devices)-1).Draw(t, "adapter")].Ports[0]
	switch change := rapid.SampledFrom([]string{"none", "down", "no manager", "not configured", "some devices", "no devices"}).Draw(t, "change"); change {
	case "down":
		hostgen.TakePortDown(h, port)
	case "no manager":
		port.State, port.PhysState, port.SMLID = host.Known(host.PortInit), host.Known(host.PhysLinkUp), host.Known[ibaddr.LID](0)
	case "not configured":
		port.State, port.PhysState = host.Known(host.PortInit), host.Known(host.PhysLinkUp)
	case "some devices":
		h.DevicesPartial = true
	case "no devices":
		h.Devices = nil
	}
	return hosts
}

// TestAllDoorsAgree holds check against lanes, matrix, health and the C library.
func TestAllDoorsAgree(t *testing.T) {
	match, folder, lanesInC := compile(t, "../examples/c/match.c", shared()...), t.TempDir(), &script{T: t}
	proptest.Check(t, func(rt *rapid.T) {
		hosts := drawHosts(rt)
		var paths [2]string
		var sides [2]*pair.Side
		var all fleet.Fleet
		for i, h := range hosts {
			var snapshot bytes.Buffer
			require.NoError(rt, host.Encode(&snapshot, h))
			paths[i] = filepath.Join(folder, fmt.Sprint(i, ".json"))
			require.NoError(rt, os.WriteFile(paths[i], snapshot.Bytes(), 0o600))
			var err error
			sides[i], err = pair.NewSide(h.Name.Or(""), h, wireup.Options{PID: uint32(i + 1)})
			require.NoError(rt, err)
			all.Add("", paths[i], h)
		}
		check := pair.Diagnose(sides[0], sides[1], pair.Options{})
		requireAgreement(t, match, paths)

		matrix, err := all.Judge(fleet.Options{})
		require.NoError(rt, err)
		verdict, _ := matrix.Between(check.A, check.B)
		require.Equal(rt, check.Verdict, verdict, "matrix")

		there, back := lanes(rt, lanesInC, hosts[0], hosts[1]), lanes(rt, lanesInC, hosts[1], hosts[0])
		if both := there.Worse(back); both != reach.Unknown && check.UCXConnects != nil {
			require.Equal(rt, both == reach.Reachable, *check.UCXConnects, "lanes")
		}
		for i, h := range hosts {
			requireSamePortStates(rt, check, i, h)
		}
	})
	lanesInC.play()
}

// lanes returns the command's answer, and has the script expect the same of C towards the peer's address.
func lanes(t *rapid.T, inC *script, from, to *host.Host) reach.Answer {
	own, errOwn := wireup.Open(from, wireup.Options{PID: 1})
	other, errOther := wireup.Open(to, wireup.Options{PID: 2})
	if errOwn != nil || errOther != nil {
		return reach.Unknown
	}
	packed, _, err := other.Address()
	require.NoError(t, err)
	peer, err := own.PeerAt(packed)
	require.NoError(t, err)
	endpoint, err := own.Select(peer, wireup.Request{})
	inC.open("lanes", from, wireup.FeatureTag, recorded.Failure{})
	inC.expect("lanes", fmt.Sprintf("ok %d*", own.Certainty(nil, peer, endpoint, err).Answer), "lanes 0 %x", packed)

	peer, err = own.Peer(other)
	require.NoError(t, err)
	endpoint, err = own.Select(peer, wireup.Request{})
	return own.Certainty(other, peer, endpoint, err).Answer
}

// requireSamePortStates wants health and check to give a port that is not active one code, and an active one none.
func requireSamePortStates(t *rapid.T, check *pair.Report, side int, h *host.Host) {
	ofState := func(code fabric.Code) bool { return code == fabric.PortDown || code == fabric.NoSubnetManager }
	inHealth := map[string]fabric.Code{}
	report := health.Judge(h, health.Options{})
	report.Locate(h.Name.Or(""))
	for _, f := range report.Findings {
		for _, device := range f.Devices {
			if f.Check == health.Link && ofState(f.Code) {
				inHealth[device.Name] = f.Code
			}
		}
	}
	worker, _ := wireup.Open(h, wireup.Options{})
	for _, port := range worker.Ports {
		skipped := slices.ContainsFunc(worker.Skipped, func(s wireup.Skip) bool { return s.Port == port && s.Cause == wireup.NotActive })
		code, reported := inHealth[port.Name]
		require.True(t, skipped || !reported, "health takes %s for down, and lanes does not", port.Name)
		for _, f := range check.Findings {
			if ofState(f.Code) && len(f.Hosts) == 1 && slices.Contains(f.Devices, fabric.Device{Host: []string{check.A, check.B}[side], Name: port.Name}) {
				require.Equal(t, f.Code, code, "%s in check and in health", port.Name)
			}
		}
	}
}
