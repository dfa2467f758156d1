package wire

import (
	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/reach"
)

// betweenProcesses judges the transports that use no network. UCX's own check
// is right about them, but for what it never compares.
func betweenProcesses(a, b End) Opinion {
	switch verdict := a.Reaches(b.Resource, reach.NetworkScope); {
	case verdict.Reason == reach.LoopbackUnrouted:
		return carries
	case verdict.Reason != reach.OK:
		return Opinion{Answer: verdict.Answer(), Cause: Note{Code: fabric.CodeOf(verdict.Reason), Message: Why(verdict, a, b)}}
	case b.Machine == nil:
		return carries
	case a.Machine.BootID != b.Machine.BootID || !a.Machine.BootID.IsKnown():
		return betweenNVLinkDomains(a, b)
	case !a.Machine.SameAs(b.Machine):
		return stops(notef(fabric.DuplicateAddress, "%s and %s have different adapters but one boot id, so UCX takes them for one machine", a.Machine.Name, b.Machine.Name).
			fixf("Reboot one of the clones, or leave shared memory out: UCX_TLS=^sm"))
	}
	own, theirs := a.Machine.Process, b.Machine.Process
	guarded := a.Transport == reach.SysV || a.Transport == reach.Posix || a.Transport == reach.CMA
	opinion := carries
	switch {
	case !guarded:
	case own.UID.IsKnown() && theirs.UID.IsKnown() && own.UID != theirs.UID:
		opinion.suspect(notef(fabric.NamespaceMismatch, "the facts were taken as users %d and %d, who cannot open each other's shared memory", own.UID.Or(0), theirs.UID.Or(0)).
			fixf("Run both processes as one user, or set UCX_TLS=^sm."))
	case own.UserNS.IsKnown() && theirs.UserNS.IsKnown() && own.UserNS != theirs.UserNS && a.Transport != reach.SysV:
		opinion.suspect(notef(fabric.NamespaceMismatch, "the processes are in different user namespaces, where posix and cma usually get \"Permission denied\"").
			fixf("Share the user namespace, or set UCX_POSIX_USE_PROC_LINK=n and UCX_TLS=^cma."))
	}
	return opinion
}

func betweenNVLinkDomains(a, b End) Opinion {
	if len(a.Machine.GPUs) == 0 || len(b.Machine.GPUs) == 0 {
		return carries
	}
	if own, theirs := a.Machine.GPUs[0].NVLinkDomain, b.Machine.GPUs[0].NVLinkDomain; a.Transport == reach.CUDAIPC && own != theirs {
		return stops(notef(fabric.NVLinkDomainMismatch, "%s is in NVLink domain %s and %s in %s", a.Machine.Name, own.Or(""), b.Machine.Name, theirs.Or("")))
	}
	return carries
}
