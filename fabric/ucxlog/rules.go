package ucxlog

import (
	"strings"
)

var rules = []rule{
	{"UCX  ERROR", nil},
	{"UCX ERROR", nil},
	{"NCCL WARN", nil},

	{"transport to ", (*Log).readRefusal},
	{"is unreachable [", (*Log).readRefusalDetail},
	{"not available, please", (*Log).readNotAvailable},
	{"usable transports", says(nothingUsable, "no ")},
	{"nvalid gid[", (*Log).readInvalidGID},
	{"find a gid which", says(noGIDInSubnets, "failed to ")},
	{"specified pkey", says(noPKey, "unable to find ")},
	{"valid pkey to use", says(noPKey, "there is no ")},
	{"GID_INDEX and ROCE_SUBNET", says(badSetting, "both ")},
	{"parameter for ROCE", says(badSetting, "invalid ")},
	{"Invalid value for ", (*Log).readInvalidValue},
	{"unused env", (*Log).readUnused},
	{"GDAKI not supported", says(gdaNotReady, "")},
	{"lane not found for element", says(noDeviceLane, "")},
	{"select lane for local device", says(noDeviceLane, "failed to ")},

	{"create_ah(", (*Log).readAddressHandle},
	{"QP to RTR", (*Log).readReadyToReceive},
	{"ibv_modify_qp", (*Log).readModifyQP},
	{"INIT2RTR_QP", (*Log).readDevxFailure},
	{"(synd 0x", (*Log).readSyndrome},
	{"retry count exceeded", (*Log).readRetries},
	{"C QP 0x", (*Log).readWorkRequest},
	{"I QP 0x", (*Log).readWorkRequest},
	{"completion with error", (*Log).readVerbsCompletion},
	{"completion from peer", (*Log).readNCCLCompletion},
	{"poll_cq failed, status: ", (*Log).readNVSHMEMCompletion},
	{"failed for slice", (*Log).readMooncakeCompletion},
	{"unhandled timeout error", says(silentPeer, "")},
	{"Endpoint timeout", says(statusOnly, "")},
	{"dest_addr=", (*Log).readConnect},
	{"file_name=/proc/", (*Log).readProcAccess},
	{"process_vm_", (*Log).readProcAccess},
	{"ibv_reg_", (*Log).readRegistration},
	{"port error", (*Log).readPortEvent},

	{"ucp_ep_create", (*Log).readStatus},
	{"uct_iface_open(", (*Log).readStatus},
	{"Destination is unreachable", says(statusOnly, "")},
	{"NIXL_ERR_BACKEND", says(backendFailed, "")},

	{"node cfg#", (*Log).readConfig},
	{"self cfg#", (*Log).readConfig},
	{"ep_cfg[", (*Log).readOldConfig},
	{"..inf |", (*Log).readProtocolRow},
	{"] -> md[", (*Log).readDebugLane},
	{"(loaded from ", (*Log).readVersion},
	{"Library version: ", (*Log).readVersion},
	{"* env variable", (*Log).readSettings},
	{"UCX_IB_GID_INDEX=", (*Log).readPinnedIndex},
	{"No device found", (*Log).readNCCLNoDevice},
	{"NET/Socket/", (*Log).readNCCLSocket},
	{"Connected all rings", (*Log).readNCCLConnected},
}

// says returns the reader of a message that always means one thing. lead is the
// start of the message, before the phrase by which it is found.
func says(k *kind, lead string) func(*Log, *message) bool {
	return func(l *Log, m *message) bool {
		if m.routine() || !strings.HasSuffix(m.head, lead) {
			return false
		}
		return l.add(m, event{kind: k, quote: l.from(m, len(lead))})
	}
}

// from returns the message from so many bytes before its phrase.
func (l *Log) from(m *message, before int) string { return l.chunk[m.end-len(m.text)-before : m.end] }

// since returns the message from the last place before its phrase at which the word stands.
func (l *Log) since(m *message, word string) (string, bool) {
	i := strings.LastIndex(m.head, word)
	if i < 0 {
		return m.text, false
	}
	return l.from(m, len(m.head)-i), true
}

// readNotAvailable reads "network device 'X' is not available, please use one or more of: 'eth0'(tcp)".
func (l *Log) readNotAvailable(m *message) bool {
	if quote, ok := l.since(m, "network device"); ok {
		k := noRDMADevice
		offered, list := m.tail, true
		for list {
			_, offered, list = strings.Cut(offered, "'(")
			if transports, _, whole := strings.Cut(offered, ")"); whole && transports != "tcp" {
				k = noDevice
			}
		}
		return l.add(m, event{kind: k, detail: quote[:len(quote)-len(m.text)], quote: quote})
	}
	quote, ok := l.since(m, "transport")
	if !ok {
		return false
	}
	asked, k := quote[:len(quote)-len(m.text)], noOtherTransport
	for name := range strings.SplitSeq(asked, "'") {
		if classOf(name) == rdma {
			k = noTransport
		}
	}
	return l.add(m, event{kind: k, detail: asked, quote: quote})
}

// readInvalidGID reads "invalid gid[3] on mlx5_0:1". Left to itself, UCX falls back on slot 0 or 1 only.
func (l *Log) readInvalidGID(m *message) bool {
	index := leadingDigits(m.tail)
	if m.routine() || index == "" || m.head == "" {
		return false
	}
	k := pinnedGIDSlot
	if index == "0" || index == "1" {
		k = emptyGIDSlot
	}
	return l.add(m, event{kind: k, detail: index, quote: l.from(m, 1), device: field(m.tail, " on ")})
}

func (l *Log) readInvalidValue(m *message) bool {
	return strings.Contains(m.head, "UCX ") && l.add(m, event{kind: badSetting, detail: firstWord(m.tail), quote: m.text})
}

func (l *Log) readUnused(m *message) bool {
	return strings.Contains(m.tail, "UCX_") && l.add(m, event{kind: unusedSetting, quote: m.text})
}

func (l *Log) readStatus(m *message) bool {
	if m.routine() || !strings.Contains(m.tail, "failed") {
		return false
	}
	return l.add(m, event{kind: statusOnly, quote: m.text})
}

// readConnect reads "connect(fd=71, dest_addr=172.17.0.1:4512) failed: Connection refused".
func (l *Log) readConnect(m *message) bool {
	quote, ok := l.since(m, "connect(")
	if !ok || m.routine() || !strings.Contains(m.tail, "failed") {
		return false
	}
	e := event{kind: tcpFailed, quote: quote, peer: address{text: withoutPort(firstWord(m.tail))}}
	if isBridge(e.peer.text) {
		e.kind, e.peer = bridgeAddress, address{}
	} else if strings.Contains(m.tail, "Network is unreachable") {
		e.kind = kernelNoRoute
	}
	return l.add(m, e)
}

// isBridge reports whether Docker, Podman or libvirt gives that address to a bridge of every host.
func isBridge(ip string) bool {
	second, docker := strings.CutPrefix(ip, "172.")
	second, gateway := strings.CutSuffix(second, ".0.1")
	return docker && gateway && len(second) == 2 && second >= "17" && second <= "31" || ip == "10.88.0.1" || ip == "192.168.122.1"
}

// withoutPort takes ":PORT" and any "%ZONE" from an address as UCX prints it.
func withoutPort(text string) string {
	text = text[:max(0, strings.LastIndexByte(text, ':'))]
	text, _, _ = strings.Cut(text, "%")
	return text
}

func (l *Log) readProcAccess(m *message) bool {
	if m.routine() || !strings.Contains(m.tail, "Permission denied") && !strings.Contains(m.tail, "not permitted") {
		return false
	}
	quote, _ := l.since(m, "open(")
	return l.add(m, event{kind: userNamespaces, quote: quote})
}

func (l *Log) readRegistration(m *message) bool {
	loud := strings.Contains(m.head, "ERROR") || strings.Contains(m.head, "NCCL WARN")
	return loud && strings.Contains(m.tail, "failed") && l.add(m, event{kind: noRegistration, quote: m.text})
}

func (l *Log) readPortEvent(m *message) bool {
	quote, ok := l.since(m, "async")
	return ok && l.add(m, event{kind: portEvent, quote: quote})
}

func (l *Log) readVersion(m *message) bool {
	version := firstWord(m.tail)
	if m.text[0] == '(' {
		version = field(m.head, "Version ")
	}
	if !strings.HasPrefix(version, "1.") {
		return false
	}
	if l.version == "" {
		l.version = keep(version)
	}
	return true
}

// readSettings reads "UCX_* env variables: UCX_TLS=rc UCX_NET_DEVICES=mlx5_0:1".
func (l *Log) readSettings(m *message) bool {
	for word := range strings.FieldsSeq(m.tail) {
		if name, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(name, "UCX_") {
			l.logSetting(name, value)
		}
	}
	return true
}

// readPinnedIndex reads the setting from a command line that was pasted with the log.
func (l *Log) readPinnedIndex(m *message) bool {
	l.logSetting("UCX_IB_GID_INDEX", firstWord(m.tail))
	return false
}

func (l *Log) logSetting(name, value string) {
	if _, seen := l.logged[name]; seen || len(l.logged) >= maxNames || len(name) > maxQuote {
		return
	}
	if l.logged == nil {
		l.logged = map[string]string{}
	}
	l.logged[strings.Clone(name)] = strings.Clone(value)
}
