package ports_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
)

// hostOf builds a host as ibstat shows it. Each word is a card: ib or eth, then a rate or a state, then @SM-LID and xCOUNT if wanted.
func hostOf(t testing.TB, cards string) *host.Host {
	h := &host.Host{}
	for word := range strings.FieldsSeq(cards) {
		word, times, _ := strings.Cut(word, "x")
		word, manager, _ := strings.Cut(word, "@")
		layer, state, _ := strings.Cut(word, ":")
		port := host.Port{Number: 1, LinkLayer: host.Known(ibaddr.Ethernet), State: host.Known(host.PortDown), PhysState: host.Known(host.PhysState(state))}
		if rate, err := strconv.ParseFloat(state, 64); err == nil {
			port.State, port.PhysState, port.Rate = host.Known(host.PortActive), host.Known(host.PhysLinkUp), host.Known(rate)
		} else if state == "init" {
			port.State, port.PhysState = host.Known(host.PortInit), host.Known(host.PhysLinkUp)
		}
		if lid, _ := strconv.Atoi(manager); layer == "ib" {
			port.LinkLayer, port.SMLID = host.Known(ibaddr.InfiniBand), host.Known(ibaddr.LID(lid))
		}
		count, _ := strconv.Atoi(times)
		for range max(count, 1) {
			h.Devices = append(h.Devices, host.Device{Name: fmt.Sprint("mlx5_", len(h.Devices)), Ports: []host.Port{port}})
		}
	}
	require.NotEmpty(t, h.Devices)
	return h
}

// rolesOf has the first letter of each port's role, and a ? after a guess.
func rolesOf(h *ports.Host) (text string) {
	for _, port := range h.Ports {
		if text += string(h.Purpose(port).Role[0]); h.Purpose(port).Basis == ports.Guessed {
			text += "?"
		}
	}
	return text
}

func TestRolesByRate(t *testing.T) {
	for cards, want := range map[string]string{
		"ib:400@1x4":                          "cccc",
		"ib:400@1x2 eth:100":                  "ccs",
		"ib:100@1 eth:100":                    "cs",
		"ib:400@1x4 ib:100@1x2":               "ccccss",
		"ib:400@1x3 ib:200@1":                 "cccc",
		"ib:400@1x4 ib:400@7x2":               "ccccss",
		"ib:400@1 ib:400@2 ib:400@3":          "ccc",
		"ib:100@7x2 ib:56@31":                 "ccs",
		"ib:400@1x2 eth:disabled":             "ccu",
		"ib:400@1x2 ib:disabled":              "ccu",
		"ib:400@1x2 ib:polling":               "ccc?",
		"ib:400@1x2 ib:init":                  "ccc",
		"ib:pollingx4 eth:100x2":              "ccccss",
		"ib:polling eth:25":                   "c?s",
		"ib:init eth:25":                      "cs",
		"ib:polling eth:100":                  "uc",
		"ib:polling ib:disabled":              "c?u",
		"eth:disabledx2":                      "c?c?",
		"eth:400x2 eth:25 eth:disabled":       "ccsu",
		"ib:initx4 ib:polling eth:disabledx2": "ccccc?uu",
	} {
		assert.Equal(t, want, rolesOf(ports.Read("a", hostOf(t, cards))), cards)
	}
}

func TestAPeerShowsWhatAPortIsFor(t *testing.T) {
	h, peer := ports.Read("a", hostOf(t, "ib:400@1 ib:disabled ib:100@1")), ports.Read("b", hostOf(t, "ib:400@1x3"))
	require.Equal(t, "cus", rolesOf(h))
	for _, port := range h.Ports {
		assert.Equal(t, ports.Compute, h.PurposeBeside(port, peer).Role, port.Name)
		assert.Equal(t, h.Purpose(port), h.PurposeBeside(port, h), port.Name)
	}
}

func TestPatterns(t *testing.T) {
	h := hostOf(t, "ib:400@1x12")
	for text, want := range map[string]string{
		"mlx5_1":                "scssssssssss",
		"mlx5_[0,3-5,11]:1":     "csscccsssssc",
		"mlx5_1?, mlx5_0:1":     "cssssssssscc",
		"mlx5_*":                "cccccccccccc",
		"mlx5_0:2,ibp*,mlx5_.*": "ssssssssssss",
	} {
		pattern, err := ports.ParsePattern(text)
		require.NoError(t, err)
		assert.Equal(t, want, rolesOf(ports.ReadWith("a", h, pattern)), text)
	}
	for _, text := range []string{"", " , ", "mlx5_[0-", "mlx5_[a]", "mlx5_[3-1]", "mlx5_0]"} {
		_, err := ports.ParsePattern(text)
		assert.Error(t, err, text)
	}
}

func FuzzParsePattern(f *testing.F) {
	f.Add("mlx5_[0,3-6]:1,ibp*")
	h := hostOf(f, "ib:400@1x2")
	f.Fuzz(func(t *testing.T, text string) {
		pattern, err := ports.ParsePattern(text)
		require.NotEqual(t, err == nil, pattern == nil)
		require.Len(t, rolesOf(ports.ReadWith("a", h, pattern)), 2)
	})
}
