package view

import (
	"bytes"
	"cmp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/cabi/internal/export"
	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/stack/ucx"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// An Opinion says whether the wire will carry the data.
type Opinion struct {
	Answer reach.Answer
	// Code is that of the first cause, unless the answer is yes.
	Code  fabric.Code
	Why   string
	Rails []stack.Rail
}

// A published is the local side as its peers see it. Judging from the same bytes, two processes get the same answer.
type published struct {
	packed []byte
	side   *pair.Side
}

func (f *Facts) publish(options wireup.Options) (*published, error) {
	packed, err := export.Pack(f.host.Host, options)
	if err != nil {
		return nil, err
	}
	side, err := f.sideOf(packed, func(name string) string { return cmp.Or(name, unnamed) })
	debug.FreeOSMemory() // The compressor took a megabyte, and is not needed again.
	return &published{packed, side}, err
}

func (f *Facts) sideOf(packed []byte, call func(name string) string) (*pair.Side, error) {
	h, options, err := export.Unpack(packed)
	if err != nil {
		return nil, err
	}
	return pair.Open(call(h.Name.Or("")), h, pair.Setup{Stack: f.stack, Process: options})
}

// Export returns the facts for peers. The bytes must not be changed.
func (f *Facts) Export() ([]byte, error) {
	own, err := f.published()
	if err != nil {
		return nil, err
	}
	return own.packed, nil
}

// Match judges the peer that exported some facts.
func (f *Facts) Match(packed []byte) (Opinion, error) {
	own, err := f.published()
	if err != nil {
		return Opinion{}, err
	}
	peer, err := f.sideOf(packed, func(name string) string {
		if name == "" || name == f.host.Name {
			return "the peer"
		}
		return name
	})
	if err != nil {
		return Opinion{}, err
	}
	// Two verbs processes must agree on their rails, so both take the sides in one order.
	a, b, turned := own.side, peer, f.stack == pair.Verbs && bytes.Compare(own.packed, packed) > 0
	if turned {
		a, b = b, a
	}
	opinion := opinionOf(pair.Diagnose(a, b, pair.Options{}), a.Process(), b.Process())
	for i, rail := range opinion.Rails {
		if turned {
			opinion.Rails[i] = stack.Rail{Local: rail.Remote, Remote: rail.Local}
		}
	}
	return opinion, nil
}

// MatchWorker judges the peer that published a worker address.
func (f *Facts) MatchWorker(packed []byte) (Opinion, error) {
	if _, err := f.peerAt(packed); err != nil {
		return Opinion{}, err
	}
	own, err := f.published()
	if err != nil {
		return Opinion{}, err
	}
	report, err := pair.CheckWorker(own.side, packed, pair.Options{})
	if err != nil {
		return Opinion{}, err
	}
	peer, err := ucx.WorkerAt(own.side.Process(), packed)
	if err != nil {
		return Opinion{}, err
	}
	return opinionOf(report, own.side.Process(), peer), nil
}

func opinionOf(report *pair.Report, a, b *stack.Process) Opinion {
	opinion, sentences := Opinion{Answer: report.Verdict}, []string{report.Summary}
	switch report.Verdict {
	case reach.Reachable:
		opinion.Rails = stack.Rails(a, b)
	case reach.Unknown:
		opinion.Code = fabric.MissingFacts
	case reach.Unreachable:
		// Falling back to TCP is what follows, if another cause is known.
		opinion.Code = fabric.TCPFallback
		if i := slices.IndexFunc(report.Findings, func(f fabric.Finding) bool { return f.Severity == fabric.Error && f.Code != fabric.TCPFallback }); i >= 0 {
			opinion.Code = report.Findings[i].Code
		}
	}
	for _, finding := range report.Findings {
		sentence := string(finding.Code) + " (" + finding.Subject + "): " + finding.Message
		if finding.Severity != fabric.Info {
			sentences = append(sentences, sentence+". Fix: "+strings.Join(strings.Fields(finding.Fix), " "))
		} else if finding.Code == fabric.Assumption && report.Verdict == reach.Reachable {
			sentences = append(sentences, sentence)
		}
	}
	opinion.Why = strings.Join(sentences, " | ")
	return opinion
}

// OnWire judges two device addresses, of which the first is on a local device.
func (f *Facts) OnWire(transport reach.Transport, device string, own, theirs []byte) (Opinion, error) {
	if f.host == nil {
		return Opinion{}, ErrNoHost
	}
	found, err := ucx.BetweenAddresses(f.host, transport, device, own, theirs)
	if err != nil || found.Answer == reach.Reachable {
		return Opinion{Answer: found.Answer}, err
	}
	return Opinion{Answer: found.Answer, Code: found.Cause.Code, Why: found.Cause.Message.String()}, nil
}
