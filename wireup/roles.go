package wireup

import (
	"fmt"
	"strings"

	"github.com/reachwire/reachwire/wireup/address"
)

// A Role is a job that a lane does.
type Role uint8

// The roles, in the order in which UCX lists a lane's.
const (
	RoleAM        Role = iota // active messages, and all that is emulated with them
	RoleAMBW                  // further rails for large eager messages
	RoleRMA                   // small puts and gets
	RoleRMABW                 // rendezvous, and large puts and gets
	RoleRKeyPtr               // rendezvous by a pointer to the peer's memory
	RoleAMO                   // atomics
	RoleTag                   // tag matching in hardware
	RoleKeepalive             // checks that the peer is alive
	RoleDevice                // operations that a GPU starts

	// No lane's [Roles] hold these two: see Wireup and Auxiliary in [Endpoint].
	RoleWireup
	RoleAuxiliary

	roleCount
)

var roleNames = [roleCount]string{"am", "am_bw", "rma", "rma_bw", "rkey_ptr", "amo", "tag", "keepalive", "device", "wireup", "auxiliary"}

// String returns UCX's name for the role.
func (r Role) String() string {
	if r < roleCount {
		return roleNames[r]
	}
	return fmt.Sprintf("role(%d)", uint8(r))
}

// MarshalText returns what String does.
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// isRanked reports whether UCX orders the role's lanes by their scores.
func (r Role) isRanked() bool { return r == RoleAMBW || r == RoleRMA || r == RoleRMABW || r == RoleAMO }

// isFastPath reports whether the role must fit in an endpoint's first few lanes.
func (r Role) isFastPath() bool { return r == RoleAM || r == RoleRMA || r == RoleAMO || r == RoleTag }

// Roles is a set of roles.
type Roles uint16

// Has reports whether the role is in the set.
func (s Roles) Has(role Role) bool { return s&(1<<role) != 0 }

// List returns the roles in their order.
func (s Roles) List() []Role {
	list := []Role{}
	for role := range roleCount {
		if s.Has(role) {
			list = append(list, role)
		}
	}
	return list
}

// String returns the names, separated by spaces.
func (s Roles) String() string {
	var names []string
	for _, role := range s.List() {
		names = append(names, role.String())
	}
	return strings.Join(names, " ")
}

// A job is a role and what it asks of a candidate.
type job struct {
	role Role
	// The local resource has all of local, one of localAny unless that is empty, and none of localNot.
	local, localAny, localNot capability
	// The peer's entry has all of remote, and one of remoteAny unless that is empty.
	remote, remoteAny address.Flags
	// onErrors is needed too in the error modes, and onWakeup with the features tag and wakeup.
	onErrors, onWakeup capability

	// A second pass takes the widest of the candidates whose score is within tolerance of the best.
	secondPass bool
	tolerance  float64

	// purpose tells runs of one role apart in a trace.
	purpose string
}

const data = forData | mayCopy

// jobs follows ucp_wireup_search_lanes in UCX 1.22.0. The steps in steps.go
// add what depends on settings and memory types.
var jobs = [roleCount]job{
	RoleRMA: {role: RoleRMA, local: data | putShort | putBcopy | getBcopy | pending, remote: address.Put | address.Get,
		onErrors: handlesPeerFailure},
	RoleAMO: {role: RoleAMO, local: data | pending | carriesAtomics, remote: address.Atomic32 | address.Atomic64,
		onErrors: handlesPeerFailure},
	RoleAM: {role: RoleAM, local: data | amBcopy, remote: address.AMSync,
		onErrors: handlesPeerFailure, onWakeup: wakesUp, secondPass: true},
	RoleTag: {role: RoleTag, local: data | tagOffload | getZcopy | pending, remote: address.TagEager | address.TagRendezvous | address.Get,
		onWakeup: wakesUp},
	RoleRKeyPtr: {role: RoleRKeyPtr, local: data | pending | registers | givesPointers,
		onErrors: handlesPeerFailure, onWakeup: wakesUp},
	RoleRMABW: {role: RoleRMABW, local: data | pending,
		onErrors: handlesPeerFailure, onWakeup: wakesUp},
	RoleAMBW: {role: RoleAMBW, local: data | amBcopy, remote: address.AMSync,
		onErrors: handlesPeerFailure, onWakeup: wakesUp},
	RoleKeepalive: {role: RoleKeepalive, local: mayCopy | keepsAlive,
		onErrors: handlesPeerFailure, secondPass: true, tolerance: 0.02},
	RoleDevice: {role: RoleDevice, local: data | deviceEP},
	RoleAuxiliary: {role: RoleAuxiliary, local: mayCopy | amBcopy | pending | connectsToIface,
		remote: address.AMSync | address.ConnectToIface | address.CallbackAsync, onErrors: handlesPeerFailure},
}

// with returns the job for one purpose, with further needs.
func (j job) with(local capability, purpose string) job {
	j.local, j.purpose = j.local|local, purpose
	return j
}

func (j *job) suitsLocal(c capability) bool {
	return c.has(j.local) && c&j.localNot == 0 && (j.localAny == 0 || c&j.localAny != 0)
}

func (j *job) suitsRemote(flags address.Flags) bool {
	return flags&j.remote == j.remote && (j.remoteAny == 0 || flags&j.remoteAny != 0)
}
