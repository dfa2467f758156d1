package wire

import "github.com/reachwire/reachwire/fabric"

// betweenProcesses judges ends that use no network, or only loopback.
func betweenProcesses(a, b End) Opinion {
	switch {
	case b.Host == nil:
		return Carries
	case a.Host.BootID != b.Host.BootID || !a.Host.BootID.IsKnown():
		return betweenMachines(a, b)
	case !sameMachine(a.Host, b.Host):
		return Stops(between(a, b, fabric.DuplicateAddress, "%s and %s have different adapters but one boot id, so programs take them for one machine", a.Host.Name, b.Host.Name).
			Differing("boot_id", a.Host.BootID.Or(""), b.Host.BootID.Or("")).Fixf("Reboot one of the clones, or leave shared memory out: UCX_TLS=^sm"))
	}
	own, theirs := a.Host.Process, b.Host.Process
	opinion := Carries
	switch {
	case a.Medium == Socket && own.NetNS.IsKnown() && theirs.NetNS.IsKnown() && own.NetNS != theirs.NetNS:
		return Stops(between(a, b, fabric.NamespaceMismatch, "each network namespace has a loopback of its own").Differing("net_ns", own.NetNS.Or(0), theirs.NetNS.Or(0)))
	case a.Medium != UserMemory:
	case own.UID.IsKnown() && theirs.UID.IsKnown() && own.UID != theirs.UID:
		opinion.suspect(between(a, b, fabric.NamespaceMismatch, "the facts were taken as users %d and %d, who cannot open each other's shared memory", own.UID.Or(0), theirs.UID.Or(0)).
			Differing("uid", own.UID.Or(0), theirs.UID.Or(0)).Fixf("Run both processes as one user, or set UCX_TLS=^sm."))
	case own.UserNS.IsKnown() && theirs.UserNS.IsKnown() && own.UserNS != theirs.UserNS:
		opinion.suspect(between(a, b, fabric.NamespaceMismatch, "the processes are in different user namespaces, where opening each other's memory usually gets \"Permission denied\"").
			Differing("user_ns", own.UserNS.Or(0), theirs.UserNS.Or(0)).Fixf("Share the user namespace, or set UCX_POSIX_USE_PROC_LINK=n and UCX_TLS=^cma."))
	}
	return opinion
}

func betweenMachines(a, b End) Opinion {
	if a.Medium != NVLink {
		return Stops(between(a, b, fabric.DifferentHost, "it works only inside one machine"))
	}
	if len(a.Host.GPUs) == 0 || len(b.Host.GPUs) == 0 {
		return Carries
	}
	if own, theirs := a.Host.GPUs[0].NVLinkDomain, b.Host.GPUs[0].NVLinkDomain; own != theirs {
		return Stops(between(a, b, fabric.NVLinkDomainMismatch, "%s is in NVLink domain %s and %s in %s", a.Host.Name, own.Or(""), b.Host.Name, theirs.Or("")).
			Differing("nvlink_domain", own.Or(""), theirs.Or("")))
	}
	return Carries
}
