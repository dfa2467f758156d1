package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/wireup"
)

// hasHealthyMajority reports whether most hosts work together.
func (q *analysis) hasHealthyMajority() bool { return 2*len(q.core) > len(q.members) }

// A repair changes a host to be more like a healthy one, and returns the commands that do so.
type repair func(own *host.Host, healthy *ports.Host) (commands []string)

// fixFor returns the fix for a host that has a finding with a healthy one. It changes only that host.
func (q *analysis) fixFor(f fault, hosts int, cause fabric.Finding) string {
	// The other host of the pair may be odd itself.
	f.other = q.typical
	healthy, name := q.process(f.other).Host, q.members[f.host].shown
	for _, try := range []struct {
		repair
		lead string
	}{{q.copySettings, "Use the settings that the others have"}, {copyRoutes, "Add the routes that the others have"}} {
		repaired := q.members[f.host].host()
		if commands := try.repair(repaired, healthy); commands != nil && q.isCured(f, repaired, cause.Code) {
			return commandsOn(try.lead, name, hosts, commands)
		}
	}
	// A port that is lost makes the stack pair the rest anew, and that failure is only its effect.
	if leads := q.leads(f.host); len(leads) > 0 && slices.Contains([]fabric.Code{fabric.PortDown, fabric.RailMissing, fabric.NoSubnetManager}, leads[0].code) {
		return q.usualFix(leads[0].code, leads[0].fix)
	}
	switch cause.Code {
	case fabric.PKeyMismatch, fabric.PKeyBothLimited:
		return "In the subnet manager (partitions.conf), give these hosts' ports the partitions that the others have" + q.usualValue(pkeyTrait) + "."
	case fabric.SubnetMismatch, fabric.SeparateFabrics:
		return "Check where these hosts' cables lead (iblinkinfo), and move them to the fabric of the others."
	case fabric.LinkLayerMismatch:
		return "Give these hosts' ports the link layer of the others" + q.usualValue(linkTrait) + ": mlxconfig shows and sets LINK_TYPE_P1."
	case fabric.MTUMismatch:
		return q.mtuFix(f.host, hosts)
	case fabric.NoRoute, fabric.OneWayRoute, fabric.IPSubnetMismatch, fabric.AddressFamilyMismatch, fabric.LinkLocalGID:
		if fix := addressFix(q.process(f.host).Host, healthy); fix != "" {
			return fix
		}
	}
	if cause.Culprit == name || q.isOnlyAbout(cause, f.host) || cause.Code == fabric.MissingFacts || cause.Code == fabric.RailsSwapped {
		return cause.Fix
	}
	return fmt.Sprintf("Make it like the others. To see what differs:\n  reachwire diff --hosts SOURCE %s %s", words.ShellQuote(healthy.Name), words.ShellQuote(name))
}

// usualFix returns a fix, or the code's usual one if that is empty.
func (q *analysis) usualFix(code fabric.Code, fix string) string {
	if code == fabric.NoSubnetManager && q.secondManager != "" {
		return q.secondManager
	}
	entry, _ := code.Entry()
	return cmp.Or(fix, entry.Fix)
}

func commandsOn(lead, name string, hosts int, commands []string) string {
	const most = 24
	if lead += ". On " + name; hosts > 1 {
		lead += ", and likewise on the rest"
	}
	text := lead + ":\n  " + strings.Join(commands[:min(len(commands), most)], "\n  ")
	if len(commands) > most {
		text += fmt.Sprintf("\nAnd %s more like those.", thousands(len(commands)-most))
	}
	return text
}

// isCured reports whether a repaired host does no worse than before, and is rid of a finding.
func (q *analysis) isCured(f fault, repaired *host.Host, code fabric.Code) bool {
	setup := q.options.setupOf(pidOfA)
	side, err := pair.Open(q.members[f.host].shown, repaired, setup)
	if err != nil {
		return false
	}
	report := pair.Diagnose(side, q.side(role{f.other, pidOfB}), q.options.Pair)
	return !fabric.HasError(report.Findings) && !slices.ContainsFunc(report.Findings, func(f fabric.Finding) bool { return f.Code == code && f.Severity != fabric.Info })
}

// copySettings copies the variables that can change an answer.
func (q *analysis) copySettings(own *host.Host, healthy *ports.Host) (commands []string) {
	copyFrom := func(theirs, into map[string]string, bears func(string) bool) {
		for _, name := range sortedNames(slices.AppendSeq(slices.Collect(maps.Keys(theirs)), maps.Keys(into))) {
			switch value, has := theirs[name]; {
			case into == nil || theirs == nil || !bears(name) || value == into[name]:
			case has:
				into[name], commands = value, append(commands, words.Export(map[string]string{name: value}))
			default:
				delete(into, name)
				commands = append(commands, "unset "+words.ShellQuote(name))
			}
		}
	}
	if q.options.Setup.Stack == pair.NCCL {
		copyFrom(healthy.NCCL.Env, own.NCCL.Env, func(name string) bool { return nccl.BearsOn(name) && name != nccl.HostID })
	} else {
		copyFrom(healthy.UCX.Env, own.UCX.Env, wireup.BearsOnWireup)
	}
	return commands
}

func (q *analysis) usualValue(t trait) string {
	for _, rail := range q.layout.rails {
		if usual, _ := q.census.usual(rail.name, t); usual.text != "" {
			return " (" + usual.text + ")"
		}
	}
	return ""
}

// mtuFix gives a host's rails the MTU of a usual host's.
func (q *analysis) mtuFix(h int32, hosts int) string {
	var commands []string
	for _, port := range q.profiles[q.variant[h]].ports {
		if usual := q.census.norm(port.place, mtuTrait).model; port.onRail && usual != nil && port.netdev != "" && usual.netdevMTU != 0 && q.census.differsIn(port, mtuTrait) {
			commands = append(commands, fmt.Sprintf("ip link set %s mtu %d", words.ShellQuote(port.netdev), usual.netdevMTU))
		}
	}
	if commands == nil {
		return "Give these hosts' ports, and their switch ports, the MTU of the others" + q.usualValue(mtuTrait) + "."
	}
	return commandsOn("Set the MTU that the others have, also on the switch port", q.members[h].shown, hosts, commands)
}

// managerFix stands in for the advice to start a subnet manager where other hosts show one.
// A second one may take the fabric over, with other partitions and routes.
func (q *analysis) managerFix() string {
	managed := map[string]bool{}
	eachPort := func(visit func(port *portProfile, place string)) {
		for _, p := range q.profiles {
			for _, port := range p.ports {
				visit(port, cmp.Or(port.place, port.name))
			}
		}
	}
	eachPort(func(port *portProfile, place string) {
		managed[place] = managed[place] || (port.active && port.values[linkTrait].text == ibaddr.InfiniBand.String())
	})
	fix := ""
	eachPort(func(port *portProfile, place string) {
		if port.inactive.Code == fabric.NoSubnetManager && managed[place] {
			fix = "Other hosts show a subnet manager, so start no second one. Check that the cables lead to their fabric (iblinkinfo), and look for these ports' GUIDs in its log."
		}
	})
	return fix
}
