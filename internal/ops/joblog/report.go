package joblog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/reach"
)

// A Report is what a log means.
type Report struct {
	// Verdict says only whether the logged connections were set up. One that fell
	// back to TCP or broke later is reachable, and has an error among the findings.
	Verdict reach.Answer `json:"verdict"`
	// Summary is the answer in one line.
	Summary  string           `json:"summary"`
	Findings []fabric.Finding `json:"findings"`
	// Peers holds those that errors point at, most errors first.
	Peers []Peer `json:"peers"`
	// Checks holds the pairs that a [Fleet] checked.
	Checks []Check `json:"checks"`
	Lines  int     `json:"lines"`
	// Version and Settings are the job's, as far as they are known.
	Version  string            `json:"ucx_version,omitzero"`
	Settings map[string]string `json:"settings"`
}

// Report folds what has been read into causes.
func (l *Log) Report() *Report { return l.report(nil) }

func (l *Log) report(fleet *Fleet) *Report {
	r := &Report{Findings: []fabric.Finding{}, Checks: []Check{}, Lines: l.lines, Version: l.version, Settings: l.settings()}
	causes := l.weigh(r.Settings)
	for _, c := range causes {
		r.Findings = append(r.Findings, l.finding(c))
	}
	peers := l.peers(fleet)
	r.Peers = peers[:min(len(peers), maxPeersShown)]
	if suspect, ok := suspectPeer(peers); ok {
		r.Findings = append(r.Findings, suspect)
	}
	if fleet != nil {
		fleet.check(r)
	}
	failed := slices.ContainsFunc(causes, func(c weighed) bool { return c.kind.weight >= fatal })
	switch {
	case failed:
		r.Verdict = reach.Unreachable
	case l.connected != noConnection && hasUnexplained(r):
		// Lanes are printed before the connection is made, and any of those errors may have stopped it.
		r.Verdict = reach.Unknown
	case l.connected != noConnection || slices.ContainsFunc(causes, func(c weighed) bool { return c.kind == badCompletion || c.cause.kind == ncclSockets }):
		r.Verdict = reach.Reachable
	default:
		r.Findings = append(r.Findings, fabric.Finding{
			Code: fabric.MissingFacts, Severity: fabric.Warning, Subject: "log",
			Message: "The log shows neither a connection nor a failure to connect.",
			Fix:     "Run again with UCX_LOG_LEVEL=info or NCCL_DEBUG=INFO, and keep standard output, where both write.",
		})
	}
	fabric.SortBySeverity(r.Findings)
	r.Summary = l.summary(r)
	return r
}

func hasUnexplained(r *Report) bool {
	return slices.ContainsFunc(r.Findings, func(f fabric.Finding) bool { return f.Code == fabric.UnexplainedError })
}

// A weighed is a cause in the light of the others and of the settings.
type weighed struct {
	*cause
	kind     *kind
	severity fabric.Severity
}

// weigh returns the causes worth reporting, the most frequent first.
func (l *Log) weigh(settings map[string]string) []weighed {
	has := func(test func(*kind) bool) bool {
		return slices.ContainsFunc(l.causes, func(c *cause) bool { return test(c.kind) })
	}
	// A warning explains a failure only if UCX chose no transport, or a worse one, and did not say why.
	wantsCause := func(k *kind) bool {
		return slices.Contains([]*kind{noReasonGiven, reasonCut, onlyLocal, otherHost, peerLacks, nothingUsable, noDeviceLane, statusOnly, noListener, noRNIC, tcpFallback, ncclSockets}, k)
	}
	explained := has(func(k *kind) bool { return k.weight == fatal || k == lostPeer || k == badCompletion })
	promote := has(wantsCause) && !has(func(k *kind) bool { return k.weight == fatal && !wantsCause(k) })
	var causes []weighed
	for _, c := range l.causes {
		w := weighed{c, c.kind, fabric.Warning}
		switch {
		case explained && (c.kind == statusOnly || c.kind == backendFailed || c.kind == unexplained || c.kind == aborted):
			continue
		case c.kind == emptyGIDSlot && settings["UCX_IB_GID_INDEX"] == c.detail:
			w.kind = pinnedGIDSlot
		case c.kind == tcpFallback && !allowsRDMA(settings["UCX_TLS"]):
			w.kind = tcpAsked
		case c.kind == ncclSockets && l.ncclWithoutIB:
			w.kind = ncclSocketsAsked
		}
		relevant := w.kind != gdaNotReady || has(func(k *kind) bool { return k == noDeviceLane })
		if w.kind.weight >= harm || w.kind.weight == suspect && promote && relevant && allowsRDMA(settings["UCX_TLS"]) {
			w.severity = fabric.Error
		}
		causes = append(causes, w)
	}
	// What a host lacks comes before the failure that it leads to.
	rank := func(w weighed) int {
		return slices.Index([]bool{w.kind.weight == suspect, w.kind.code != fabric.MissingFacts, true}, true)
	}
	slices.SortStableFunc(causes, func(a, b weighed) int { return cmp.Or(rank(a)-rank(b), b.count-a.count) })
	return causes
}

func (l *Log) finding(c weighed) fabric.Finding {
	hosts := l.hosts.pick(c.hosts)
	message := c.kind.says
	if c.quote != "" {
		message += "\n" + place(c.file, c.line) + ": " + c.quote
	}
	if extent := c.extent(len(hosts), l.devices.pick(c.devices)); extent != "" {
		message += "\n" + extent
	}
	fix := c.kind.fix
	if fix == "" {
		entry, _ := c.kind.code.Entry()
		fix = entry.Fix
	}
	host, device := l.hosts.name(int(c.witness.host)), l.devices.name(int(c.witness.device))
	if c.peer == "" && len(hosts) > 0 {
		host = hosts[0]
	}
	fix = strings.NewReplacer("{host}", plainOr(host, "the host"), "{device}", plainOr(device, "its RDMA port"), "{peer}", plainOr(c.peer, "PEER")).Replace(fix)
	return fabric.Finding{Code: c.kind.code, Severity: c.severity, Subject: cmp.Or(compress(hosts), "log"), Message: message, Fix: fix}
}

// plainOr returns a word from the log if it is safe in a command, and else the fallback.
func plainOr(word, fallback string) string {
	if word == "" || word[0] == '-' || strings.TrimLeft(word, nameCharacters+":") != "" {
		return fallback
	}
	return word
}

func place(file string, line int) string {
	if file == "" {
		return fmt.Sprintf("Line %d", line)
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// extent says how often and where a cause was seen.
func (c *cause) extent(hosts int, devices []string) string {
	if c.count == 1 {
		return ""
	}
	text := fmt.Sprintf("Seen %d times", c.count)
	if hosts > 1 {
		text += fmt.Sprintf(" on %d hosts", hosts)
	}
	if slices.SortFunc(devices, hostlist.Compare); len(devices) > 0 {
		text += ", through " + strings.Join(devices[:min(len(devices), maxDevices)], ", ")
		if len(devices) > maxDevices {
			text += " and others"
		}
	}
	return text + "."
}

// compress names hosts in one line, and counts those that do not fit.
func compress(hosts []string) string {
	const longest = 200
	list := hostlist.Compress(hosts)
	if len(list) <= longest {
		return list
	}
	slices.SortFunc(hosts, hostlist.Compare)
	shown := min(len(hosts)-1, 3)
	return fmt.Sprintf("%s and %d more", strings.Join(hosts[:shown], ","), len(hosts)-shown)
}

func (l *Log) summary(r *Report) string {
	var codes []string
	for _, f := range r.Findings {
		if f.Severity == fabric.Error && f.Code != fabric.MissingFacts && !slices.Contains(codes, string(f.Code)) {
			codes = append(codes, string(f.Code))
		}
	}
	const shown = 2
	causes := strings.Join(codes[:min(len(codes), shown)], ", ")
	if len(codes) > shown {
		causes += ", ..."
	}
	switch {
	case r.Verdict == reach.Unreachable && causes == "":
		return "a connection failed, and the log cannot tell why"
	case r.Verdict == reach.Unreachable:
		return "a connection failed (" + causes + ")"
	case r.Verdict == reach.Unknown && l.connected != noConnection && causes != "":
		return "a connection was begun, but errors may have stopped it (" + causes + ")"
	case r.Verdict == reach.Unknown && l.connected != noConnection:
		return "a connection was begun, but errors that reachwire does not know may have stopped it"
	case r.Verdict == reach.Unknown && causes != "":
		return "the log shows no connection, but an error (" + causes + ")"
	case r.Verdict == reach.Unknown:
		return "the log shows no connection and no failure to connect"
	case slices.Equal(codes, []string{string(fabric.TCPFallback)}):
		return "connected, but over TCP and not RDMA"
	case causes != "":
		return "connected, but with errors (" + causes + ")"
	case fabric.HasError(r.Findings):
		return "connected, but the peer stopped answering"
	case l.connected == withinHost:
		return "connected within one host; the log shows no connection to another"
	case l.lanes != "" && len(l.lanes) < 45:
		return "set up without an error: " + l.lanes
	}
	return "connections were set up without an error"
}
