package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/words"
)

const (
	defaultFlapChanges = 3
	defaultFlapWindow  = 10 * time.Minute
)

func (j *judge) sm() {
	for _, p := range j.ports {
		if p.lacksLinkLayer() && p.Active {
			j.missing(p.Name, "the link layer", snapshotFix)
		}
		if !p.isInfiniBand() {
			continue
		}
		j.smHistory(p)
		if j.smConfigured(p) && j.smAlive(p) {
			j.smPeers(p)
		}
	}
}

func (j *judge) smConfigured(p port) bool {
	switch {
	case p.State() == ports.NoLink:
	case !p.Active && !slices.Contains(j.Manifest.Skip, Link):
		// The link check has the finding.
		if j.result.Status = worse(j.result.Status, Warning); p.purpose.Role == ports.Compute {
			j.result.Status = Critical
		}
	case !p.Active || p.Facts.SMLID.Is(0) || !p.Facts.LID.Or(1).IsUnicast():
		j.add(Critical, fabric.NoSubnetManager, p.Name, "The port lacks a LID or an SM LID: no subnet manager has configured it.", "")
	case !p.Facts.SMLID.IsKnown() && p.readings.Master.IsUnknown():
		j.missing(p.Name, "the port's SM LID", snapshotFix)
	default:
		j.pass()
		return true
	}
	return false
}

// smAlive judges the answer to sminfo, and reports whether there may be a master to ask about its peers.
func (j *judge) smAlive(p port) bool {
	master, answered := p.readings.Master.Get()
	switch {
	case answered && master.State == host.SMMaster:
		j.detail("master %s at LID %d answers", master.GUID, master.LID)
	case answered:
		j.add(Warning, fabric.SMNotMaster, p.Name, fmt.Sprintf("The subnet manager %s at LID %d is in state %s, not master.", master.GUID, master.LID, master.State), "")
	case p.readings.Master.IsAbsent() && p.device.isVirtual():
		j.missing(p.Name, "whether the subnet manager is alive", "A virtual function may refuse the query: ask from the hypervisor.")
		return false
	case p.readings.Master.IsAbsent():
		j.add(Critical, fabric.SMDead, p.Name, fmt.Sprintf("The port is still active, but the subnet manager at LID %d does not answer.", p.Facts.SMLID.Or(0)), "")
		return false
	case p.readings.Failures["sminfo"] != "":
		j.toolMissing(p, "whether the subnet manager is alive", "sminfo")
		return false
	case p.readings.Managers == nil:
		j.add(OK, fabric.Assumption, p.Name, "The subnet manager was not asked. A port keeps its SM LID when the manager dies.", toolsFix)
	}
	return true
}

// smHistory follows the master by its GUID where both samples have one, and otherwise by its LID.
func (j *judge) smHistory(p port) {
	old := j.before(p.key).SM
	next := smState{LID: p.Facts.SMLID.Or(0)}
	if master, ok := p.readings.Master.Get(); ok && master.State == host.SMMaster {
		next.LID, next.GUID = master.LID, master.GUID
	}
	if old == nil && next.LID == 0 {
		return
	}
	if old == nil {
		old = &next
	}
	if next.LID == 0 || (next.LID == old.LID && next.GUID == 0) {
		next.LID, next.GUID = old.LID, old.GUID
	}
	now := j.report.State.Clock
	window := seconds(cmp.Or(j.Manifest.SM.FlapWindow, defaultFlapWindow).Seconds())
	next.Former = old.Former
	for _, at := range old.Changes[max(len(old.Changes)-maxSMChanges+1, 0):] {
		if at > now-window {
			next.Changes = append(next.Changes, at)
		}
	}
	changed := next.LID != old.LID
	if next.GUID != 0 && old.GUID != 0 {
		changed = next.GUID != old.GUID
	}
	if changed {
		next.Former, next.Changes = old.String(), append(next.Changes, now)
	}
	j.after(p.key).SM = &next

	switch n, limit := len(next.Changes), cmp.Or(j.Manifest.SM.FlapChanges, defaultFlapChanges); {
	case n >= limit:
		j.add(Warning, fabric.SMFlapping, p.Name, fmt.Sprintf("The master has changed %s within %s, last from %s to %s; %d is flapping.", words.Count(n, "time"), window, next.Former, &next, limit), "")
	case n > 0:
		j.add(OK, fabric.SMFailover, p.Name, fmt.Sprintf("The master has changed from %s to %s.", next.Former, &next), "")
	}
}

func (s *smState) String() string {
	if s.GUID == 0 {
		return fmt.Sprintf("LID %d", s.LID)
	}
	return fmt.Sprintf("%s (LID %d)", s.GUID, s.LID)
}

// smPeers judges the list of all subnet managers.
func (j *judge) smPeers(p port) {
	want, managers := j.Manifest.SM, p.readings.Managers
	if managers == nil {
		if want.Standbys > 0 || len(want.Managers) > 0 || p.readings.Failures["saquery"] != "" {
			j.toolMissing(p, "the list of subnet managers", "saquery")
		}
		return
	}
	var masters, standbys []host.SubnetManager
	for _, m := range managers {
		switch m.State {
		case host.SMMaster:
			masters = append(masters, m)
		case host.SMStandby, host.SMDiscovering: // The master's list lags behind a standby's state.
			standbys = append(standbys, m)
		}
		j.smIdentity(p, m)
	}
	j.detail("%s, %s", words.Count(len(masters), "master"), words.Count(len(standbys), "standby"))
	if len(masters) != 1 {
		guids := []ibaddr.GUID{}
		for _, m := range masters {
			guids = append(guids, m.GUID)
		}
		j.add(Critical, fabric.SMMasters, p.Name, fmt.Sprintf("The subnet has %s %v; it should have 1.", words.Count(len(masters), "master"), guids), "")
		return
	}
	for _, m := range standbys {
		if m.Priority > masters[0].Priority {
			j.add(Warning, fabric.SMUnexpected, p.Name, fmt.Sprintf("The standby %s has priority %d, above the master's %d.", m.GUID, m.Priority, masters[0].Priority),
				"It should have taken over: check that both have the same sm_key, and read their logs.")
		}
	}
	if len(standbys) < want.Standbys {
		j.add(Warning, fabric.SMStandbyMissing, p.Name, fmt.Sprintf("The subnet has %s; the manifest expects %d.", words.Count(len(standbys), "standby"), want.Standbys), "")
	} else if i := slices.IndexFunc(managers, func(m host.SubnetManager) bool { return m.State == host.SMSilent }); i >= 0 {
		j.add(Warning, fabric.SMStandbyMissing, p.Name, fmt.Sprintf("The subnet manager %s at LID %d is listed, but does not answer.", managers[i].GUID, managers[i].LID), "")
	}
}

func (j *judge) smIdentity(p port, m host.SubnetManager) {
	known := j.Manifest.SM.Managers
	switch i := slices.IndexFunc(known, func(k Manager) bool { return k.GUID == m.GUID }); {
	case len(known) == 0:
	case i < 0:
		j.add(Warning, fabric.SMUnexpected, p.Name, fmt.Sprintf("The subnet manager %s at LID %d (%s) is not in the manifest.", m.GUID, m.LID, m.State), "")
	case known[i].Priority != nil && *known[i].Priority != m.Priority:
		j.add(Warning, fabric.SMUnexpected, p.Name, fmt.Sprintf("The subnet manager %s has priority %d; the manifest expects %d.", m.GUID, m.Priority, *known[i].Priority), "")
	}
}
