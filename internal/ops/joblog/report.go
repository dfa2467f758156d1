package joblog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/reach"
)

// A Report is what a log means.
type Report struct {
	// Verdict says whether the logged connections were set up, and is not a yes if the hosts' facts say no.
	// One that fell back to TCP or broke later is reachable, and has an error among the findings.
	Verdict reach.Answer `json:"verdict"`
	// Summary is the answer in one line.
	Summary  string           `json:"summary"`
	Findings []fabric.Finding `json:"findings"`
	// Peers holds those that errors point at, most errors first.
	Peers []Peer `json:"peers"`
	// Checks holds the pairs that a [Fleet] checked.
	Checks []Check `json:"checks"`
	// Fleet is set if a [Fleet] was judged as a whole.
	Fleet *FleetCheck `json:"fleet,omitzero"`
	Lines int         `json:"lines"`
	// The versions and settings are the job's, as far as they are known.
	Version     string            `json:"ucx_version,omitzero"`
	NCCLVersion string            `json:"nccl_version,omitzero"`
	Settings    map[string]string `json:"settings"`
}

// Report folds what has been read into causes.
func (l *Log) Report() *Report { return l.report(nil) }

func (l *Log) report(fleet *Fleet) *Report {
	j := l.judge()
	j.hasHosts = fleet != nil
	r := &Report{Verdict: j.verdict, Findings: []fabric.Finding{}, Checks: []Check{}, Lines: l.lines, Version: l.version, NCCLVersion: l.ncclVersion, Settings: j.settings}
	for _, w := range j.shown {
		r.Findings = append(r.Findings, j.finding(w))
	}
	peers := l.peers(fleet)
	r.Peers = peers[:min(len(peers), maxPeersShown)]
	if suspect, ok := suspectPeer(peers); ok {
		r.Findings = append(r.Findings, suspect)
	}
	if fleet != nil {
		fleet.check(r, j)
	}
	if r.Verdict == reach.Reachable && r.Fleet != nil && r.Fleet.Verdict == reach.Unreachable {
		// A stack reports its connections before any data has moved.
		r.Verdict = reach.Unknown
	}
	if j.verdict == reach.Unknown && j.connected == noConnection && !j.showsError() {
		r.Findings = append(r.Findings, j.nothingShown())
	}
	fabric.SortBySeverity(r.Findings)
	r.Summary = j.summary(r)
	return r
}

func (j *judgement) showsError() bool {
	return slices.ContainsFunc(j.shown, func(w weighed) bool { return w.kind.weight >= doubt })
}

// failingStack returns the stack of the log's first error, or else one that it shows at work.
func (j *judgement) failingStack() *stack {
	for _, w := range j.shown {
		if w.stack() != anyStack && w.kind.weight >= degraded {
			return w.stack()
		}
	}
	if len(j.working) > 0 {
		return j.working[0]
	}
	if i := slices.IndexFunc(j.causes, func(c *cause) bool { return c.program.stack != anyStack }); i >= 0 {
		return j.causes[i].program.stack
	}
	return anyStack
}

// isVerbose reports whether the log shows that a stack already prints all that its debug setting would.
func (j *judgement) isVerbose(s *stack) bool {
	return s == ncclStack && slices.ContainsFunc(j.causes, func(c *cause) bool { return c.kind.weight == note && c.program.stack == s })
}

func (j *judgement) nothingShown() fabric.Finding {
	f := fabric.Finding{
		Code: fabric.MissingFacts, Severity: fabric.Warning, Subject: "log",
		Message: "The log shows neither a connection nor a failure to connect.",
		Fix:     "Run again with " + anyStack.debug + ", and keep standard output, where both write.",
	}
	if j.isVerbose(ncclStack) {
		f.Message = "The log ends before NCCL has connected its rings. If the job hangs there, a rank is missing or cannot be reached."
		f.Fix = "Give the whole output of every rank. " + j.placeholders(weighed{cause: &cause{program: nccl}}).Replace(compareHosts)
	}
	return f
}

func (j *judgement) finding(w weighed) fabric.Finding {
	hosts, devices := j.hosts.pick(w.hosts), j.devices.pick(w.devices)
	slices.SortFunc(hosts, hostlist.Compare)
	slices.SortFunc(devices, hostlist.Compare)
	words := j.placeholders(w)
	entry, _ := w.kind.code.Entry()
	message, fix := words.Replace(w.kind.says), words.Replace(cmp.Or(w.kind.fix, entry.Fix))
	if w.explained && (!w.kind.namesCause() || w.kind.code == fabric.TCPFallback) {
		// Its later sentences say that the cause is unknown.
		message, _, _ = strings.Cut(message, ". ")
		message, fix = strings.TrimSuffix(message, ".")+".", "Remove the cause that is reported with it."
	}
	if w.quote != "" {
		message += "\n" + place(w.file, w.line) + ": " + w.quote
	}
	if extent := w.extent(len(hosts), devices); extent != "" {
		message += "\n" + extent
	}
	subject := compress(hosts)
	if len(hosts) <= 1 && len(devices) == 1 && (w.kind.code == fabric.PortDown || w.kind.code == fabric.AdapterFault) {
		subject = strings.TrimSpace(subject + " " + devices[0])
	}
	f := fabric.Finding{Code: w.kind.code, Severity: w.severity, Subject: cmp.Or(subject, "log"), Message: message, Fix: fix, Hosts: hosts}
	// A cause keeps its hosts and its devices apart, so they can be paired only where there is one of either.
	if len(hosts) == 1 || len(devices) == 1 {
		for _, host := range hosts {
			for _, device := range devices {
				f.Devices = append(f.Devices, fabric.Device{Host: host, Name: device})
			}
		}
	}
	if len(hosts) == 1 && w.kind.explains != 0 {
		f.Culprit = hosts[0]
	}
	return f
}

// placeholders fills a kind's text with examples from the log, and with the settings of the stack that failed.
func (j *judgement) placeholders(w weighed) *strings.Replacer {
	s := w.stack()
	host, device := j.hosts.name(int(w.witness.host)), j.devices.name(int(w.witness.device))
	if w.peer == "" {
		host, device = first(j.hosts.pick(w.hosts)), first(j.devices.pick(w.devices))
	}
	check, debug := "reachwire check", s.debug
	if s.model != pair.UCX {
		check += " --stack " + string(s.model)
	}
	if j.isVerbose(s) {
		debug = "NCCL_DEBUG_SUBSYS=INIT,NET,GRAPH"
	}
	addHosts := " With snapshots of the job's hosts, look for a broken one:\n  reachwire explain LOG --hosts SOURCE..."
	if j.hasHosts {
		addHosts = ""
	}
	return strings.NewReplacer(
		"{host}", plainOr(host, "the host"), "{device}", plainOr(device, "its RDMA port"), "{peer}", plainOr(w.peer, "PEER"),
		"{program}", w.program.name, "{devices}", s.devices, "{gid}", s.gidIndex, "{sockets}", s.sockets, "{rails}", s.rails,
		"{debug}", debug, "{check}", check, "{hosts}", addHosts)
}

func first(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return names[0]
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
	if len(devices) > 0 {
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
	shown := min(len(hosts)-1, 3)
	return fmt.Sprintf("%s and %d more", strings.Join(hosts[:shown], ","), len(hosts)-shown)
}

// codeList names the first codes of the findings of one severity.
func codeList(findings []fabric.Finding, severity fabric.Severity) string {
	const shown = 2
	var codes []string
	for _, f := range findings {
		if f.Severity == severity && f.Code != fabric.MissingFacts && !slices.Contains(codes, string(f.Code)) {
			codes = append(codes, string(f.Code))
		}
	}
	if len(codes) > shown {
		codes = append(codes[:shown], "...")
	}
	return strings.Join(codes, ", ")
}

func (j *judgement) summary(r *Report) string {
	errors, warnings := codeList(r.Findings, fabric.Error), codeList(r.Findings, fabric.Warning)
	switch r.Verdict {
	case reach.Unreachable:
		if errors == "" {
			return "a connection failed, and the log cannot tell why"
		}
		return "a connection failed (" + errors + ")"
	case reach.Unknown:
		if r.Fleet != nil && r.Fleet.Verdict == reach.Unreachable && errors != "" {
			return "the log does not show data moving, and some hosts cannot connect (" + errors + ")"
		}
		return j.doubtSummary(cmp.Or(errors, warnings), errors != "" || j.showsError())
	}
	switch {
	case errors == string(fabric.TCPFallback):
		return "connected, but over TCP and not RDMA"
	case errors != "":
		return "connected, but with errors (" + errors + ")"
	case fabric.HasError(r.Findings):
		return "connected, but the peer stopped answering"
	case slices.ContainsFunc(j.shown, func(w weighed) bool { return w.kind.weight == slow }):
		return "connected, but on a slow path (" + warnings + ")"
	case warnings != "":
		return "connected, with warnings (" + warnings + ")"
	case j.connected == withinHost:
		return "connected within one host; the log shows no connection to another"
	case j.lanes != "" && len(j.lanes) < 45:
		return "set up without an error: " + j.lanes
	}
	return "connections were set up without an error"
}

func (j *judgement) doubtSummary(codes string, failed bool) string {
	if codes != "" {
		codes = " (" + codes + ")"
	}
	switch {
	case j.connected != noConnection:
		return "a connection was begun, but the log also shows a failure" + codes
	case failed:
		return "the log shows no connection, but an error" + codes
	}
	return "the log shows no connection and no failure to connect" + codes
}
