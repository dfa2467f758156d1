package pair

import (
	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/stack/ucx"
)

// CheckWorker checks one direction, towards the worker address that a running
// peer published. The error is about an address that cannot be read.
func CheckWorker(a *Side, packed []byte, options Options) (*Report, error) {
	peer, err := ucx.WorkerAt(a.process, packed)
	if err != nil {
		return nil, err
	}
	return judge(a, &Side{process: peer}, options).explain().report(), nil
}

// CheckDevice checks one direction, towards the packed device address of one
// InfiniBand or RoCE port. An address names no transport, so no lanes are chosen:
// the verdict is yes if UCX accepts the port from one of A's, and the wire agrees.
// With [GDA], every GPU of A must also reach the port over rc_gda.
func CheckDevice(a *Side, packed []byte, options Options) (*Report, error) {
	peer, err := ucx.PortAt(a.process, packed)
	if err != nil {
		return nil, err
	}
	options.Require = max(options.Require, RDMA)
	e := judge(a, &Side{process: peer}, options).explain()
	if parsed, err := ibaddr.Parse(packed); err == nil {
		for _, oddity := range parsed.Oddities() {
			e.Add(fabric.Warning, cause.New(fabric.MalformedAddress, "its address has %v", oddity).In(peer.Place()))
		}
	}
	return e.report(), nil
}
