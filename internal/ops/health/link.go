package health

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/words"
)

func (j *judge) link() {
	for i := range j.Manifest.Devices {
		j.count(&j.Manifest.Devices[i])
	}
	switch {
	case j.host.DevicesPartial:
		j.missing("", "whether the host has further adapters", snapshotFix)
	case len(j.Manifest.Devices) > 0:
	case j.host.Devices.IsUnknown():
		j.missing("", "which RDMA adapters the host has", snapshotFix)
	case len(j.host.Devices) == 0:
		j.add(Unknown, fabric.AdapterMissing, "", "The host has no RDMA adapter, and no manifest says whether it should.",
			"Look for the adapters in lspci and dmesg, and check that their driver is loaded.")
	}
	if j.Manifest.Compute != nil && len(j.Ports.WithRole(ports.Compute)) == 0 && len(j.Ports.Ports) > 0 {
		j.add(Critical, fabric.AdapterMissing, "", "No port matches --ports. The host has "+joinFirst(ports.Names(j.Ports.Ports), 8)+".", "")
	}
	j.lostAdapters()
	for _, d := range j.host.Devices {
		if d.Ports != nil && len(d.Ports) == 0 {
			j.missing(d.Name, "the adapter's ports", snapshotFix)
		}
	}
	for _, d := range j.devices {
		j.firmware(d)
	}
	for _, p := range j.ports {
		j.portState(p)
		j.portKind(p)
		j.bondMembers(p)
	}
	if len(j.unused) > 0 {
		j.detail("unused, and not judged: %s", join(j.unused))
	}
}

// lostAdapters reports those that an earlier sample of this boot had, where no manifest says which there should be.
func (j *judge) lostAdapters() {
	if len(j.Manifest.Devices) > 0 || j.host.Devices.IsUnknown() || j.host.DevicesPartial {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(j.past.Places)) {
		guid, place := path.Split(key)
		name, _, _ := strings.Cut(place, ":")
		// A new name or a new GUID alone is the same slot.
		renamed := func(d host.Device) bool { return guid != "" && stateKey(&d) == guid+d.Name }
		if j.host.Device(name) != nil || slices.ContainsFunc(j.host.Devices, renamed) {
			continue
		}
		j.after(key)
		j.add(Critical, fabric.AdapterMissing, name, "The adapter was there earlier in this boot, and is gone.",
			"Look for it in lspci and dmesg. If it was taken out on purpose, name the others in a manifest, or start with a new state.")
	}
}

// count compares the adapters that a group selects with those that it expects:
// each that it names without wildcards, and Count in all, or else at least one.
func (j *judge) count(group *Group) {
	var found, lacking []string
	for _, d := range j.host.Devices {
		if group.selects(d.Name, 0) {
			found = append(found, d.Name)
		}
	}
	for _, pattern := range group.Match {
		name, _, _ := strings.Cut(pattern, ":")
		if !strings.ContainsAny(name, `*?[\`) && !slices.Contains(found, name) && !slices.Contains(lacking, name) {
			lacking = append(lacking, name)
		}
	}
	j.namedPorts(group)
	want := max(group.Count, len(found)+len(lacking), 1)
	switch {
	case len(found) == want:
	case j.host.Devices.IsUnknown():
		j.missing("", "which RDMA adapters the host has", snapshotFix)
	case j.host.DevicesPartial:
	case len(lacking) > 0:
		for _, name := range lacking {
			j.add(Critical, fabric.AdapterMissing, name, fmt.Sprintf("The host has %d of the %s that the manifest expects.", len(found), words.Count(want, "adapter")), "")
		}
	default:
		message := fmt.Sprintf("The host has %d of the %s that the manifest expects", len(found), words.Count(want, "adapter"))
		if len(found) > 0 {
			message += ": " + join(found)
		}
		j.add(Critical, fabric.AdapterMissing, strings.Join(group.Match, ","), message+".", "")
	}
}

// namedPorts reports a port that a group names without wildcards, and that its adapter lacks.
func (j *judge) namedPorts(group *Group) {
	for _, pattern := range group.Match {
		name, port, _ := strings.Cut(pattern, ":")
		number, err := strconv.Atoi(port)
		if err == nil && slices.ContainsFunc(j.host.Devices, func(d host.Device) bool { return d.Name == name && d.Port(number) == nil }) {
			j.missing(pattern, "a port that the manifest names", "Check the port's number in the manifest, and with ibv_devinfo.")
		}
	}
}

func (j *judge) firmware(d device) {
	approved := d.want.Firmware
	version := d.Firmware.Or("")
	switch {
	case len(approved) == 0:
	case version == "":
		j.missing(d.Name, "the firmware version", snapshotFix)
	case !slices.ContainsFunc(approved, func(pattern string) bool { ok, _ := path.Match(pattern, version); return ok }):
		j.add(Warning, fabric.FirmwareUnexpected, d.Name, fmt.Sprintf("Firmware is %s; the manifest allows %s.", version, join(approved)), "")
	}
}

const portDownFix = "Check the cable and the switch port; on Ethernet, bring the interface up. If the port is unused, leave it out of the manifest's devices."

func (j *judge) portState(p port) {
	switch {
	case !p.Active && p.purpose.Basis == ports.Guessed && slices.ContainsFunc(j.ports, func(p port) bool { return p.Active && p.purpose.Role == ports.Compute }):
		j.addAbout(guessedTopic, Warning, fabric.PortDown, p.Name, "The port has no link. The facts do not tell whether it has failed, or has no cable on purpose.",
			"If it should be up, check the cable and the switch port. Otherwise name the compute ports with --ports, or in a manifest.")
	case p.State() == ports.NoLink:
		j.add(Critical, fabric.PortDown, p.Name, fmt.Sprintf("The port is %s, and its physical state is %s.", p.Facts.State.Or(host.PortDown), p.Facts.PhysState.Or("not shown")),
			portDownFix)
	case !p.Active:
		j.add(Critical, wire.Inactive(p.Port).Code, p.Name,
			fmt.Sprintf("The link is up, but the port is in state %s: no subnet manager has configured it.", p.Facts.State.Or(host.PortDown)), "")
	case p.Doubts&ports.DoubtActive != 0:
		j.missing(p.Name, "the port's state", snapshotFix)
	case !p.Facts.PhysState.IsKnown():
		j.missing(p.Name, "the port's physical state", snapshotFix)
	case !p.Facts.PhysState.Is(host.PhysLinkUp):
		j.add(Warning, fabric.PortDown, p.Name, fmt.Sprintf("The port is still active, but its link is in state %s.", p.Facts.PhysState.Or("")), "")
	default:
		j.pass()
		if rate, ok := p.Facts.Rate.Get(); ok {
			j.detail("active at %g Gb/s", rate)
		}
	}
}

// bondMembers looks below a bond. Under LAG the port stays active at one member's rate, however many are left.
func (j *judge) bondMembers(p port) {
	bond := j.Ports.Netdev(p.Netdev())
	if bond != nil && bond.Master.IsKnown() && !bond.Kind.Is("bond") {
		bond = j.Ports.Netdev(bond.Master.Or(""))
	}
	if !p.Active || bond == nil || !bond.Kind.Is("bond") {
		return
	}
	members := group.Where(j.host.Netdevs, func(n host.Netdev) bool { return n.Master.Is(bond.Name) })
	down := group.Where(members, func(n host.Netdev) bool { return n.BondLinkUp.Is(false) || ports.IsDown(&n) })
	for _, member := range down {
		// A member with a port of its own has that port's finding.
		if !slices.ContainsFunc(j.ports, func(other port) bool { return !other.Active && other.Netdev() == member.Name }) {
			j.addAbout("bond", Warning, fabric.PortDown, p.Name, fmt.Sprintf("%s has no link, which leaves %s with %d of its %d members.", member.Name, bond.Name, len(members)-len(down), len(members)),
				"Check its cable and switch port:\n  ethtool "+words.ShellQuote(member.Name))
		}
	}
	if joined := bond.BondPorts.Or(len(members)); len(down) == 0 && joined < len(members) && bond.BondMode.Is("802.3ad") {
		j.addAbout("bond", Warning, fabric.LinkSlow, p.Name, fmt.Sprintf("Only %d of the %d members of %s are in its active aggregator.", joined, len(members), bond.Name),
			"Put the members' switch ports into one LACP group, and compare:\n  cat "+words.ShellQuote("/proc/net/bonding/"+bond.Name))
	}
}

func (j *judge) portKind(p port) {
	want := p.device.want
	if layer := p.LinkLayer; want.LinkLayer != nil && p.lacksLinkLayer() {
		j.missing(p.Name, "the link layer", snapshotFix)
	} else if want.LinkLayer != nil && layer != *want.LinkLayer {
		j.add(Critical, fabric.LinkLayerWrong, p.Name, fmt.Sprintf("The link layer is %s; the manifest expects %s.", layer, *want.LinkLayer), "")
	}
	switch rate, ok := p.Facts.Rate.Get(); {
	case want.Rate == 0 || !p.Active:
	case !ok:
		j.missing(p.Name, "the port's rate", snapshotFix)
	case rate < want.Rate:
		j.add(Critical, fabric.LinkSlow, p.Name, fmt.Sprintf("The port runs at %g Gb/s; the manifest expects %g.", rate, want.Rate), "")
	}
}

func (j *judge) gids() {
	for _, p := range j.ports {
		switch {
		case !p.Active || !p.isNative() || p.LinkLayer == ibaddr.Unspecified:
		case p.IsRoCE() && p.purpose.Role != ports.Compute:
			// Storage and management may well use it as plain Ethernet.
		case p.IsSwitchdev() && len(p.GIDs) == 0:
			j.detail("in switchdev mode only the virtual functions have GIDs")
		case p.lacksLinkLayer():
			j.missing(p.Name, "the link layer", snapshotFix)
		case p.Facts.GIDs.IsUnknown():
			j.missing(p.Name, "the GID table", snapshotFix)
		case p.IsRoCE():
			j.roceGIDs(p)
		case p.Facts.GID(0) == nil && p.SomeGIDs:
			j.missing(p.Name, "the GID table", snapshotFix)
		case len(p.RankedGIDs()) > 0:
			j.pass()
		default:
			j.add(Critical, fabric.NoUsableGID, p.Name, "GID 0 is empty, so the port has no address.",
				"Give a virtual function its port GUID. Otherwise reload the driver.")
		}
	}
}

// roceGIDs looks for a GID of the wanted version on an interface that is up. For RoCE v2 it must be routable.
func (j *judge) roceGIDs(p port) {
	want := ibaddr.RoCEv2
	if p.device.want.RoCEVersion != nil {
		want = *p.device.want.RoCEVersion
	}
	cause, fix := fmt.Sprintf("The GID table has no RoCE %s entry.", want), "Give the port's interface an IP address, in this network namespace."
	uncertain, down := p.SomeGIDs, ""
	for _, entry := range p.RankedGIDs() {
		switch dead := j.Ports.DeadNetdev(p.Port, entry.Netdev.Or(""), entry.GID.IP()); {
		case entry.Version.Or(want) != want, entry.Index == ports.UnknownGIDIndex:
		case want == ibaddr.RoCEv2 && ports.RankOf(entry) >= ports.LinkLocalV2:
			cause = "The only RoCE v2 GIDs are link-local, and cannot be routed."
		case dead != nil:
			down = dead.Name
		case !entry.Version.IsKnown():
			uncertain = true
		default:
			j.pass()
			j.detail("RoCE %s at GID index %d", want, entry.Index)
			return
		}
	}
	if uncertain {
		j.missing(p.Name, "the GID table with its RoCE versions", snapshotFix)
		return
	}
	if down != "" {
		cause, fix = fmt.Sprintf("The RoCE %s GID belongs to %s, which is down.", want, down), "Bring that interface up."
	}
	j.add(Critical, fabric.NoUsableGID, p.Name, cause, fix)
}
