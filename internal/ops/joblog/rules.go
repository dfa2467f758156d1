package joblog

import (
	"strings"
)

// laterRules read the second line of a completion error, and the row of a protocol table.
var laterRules = []rule{
	{"C QP 0x", (*Log).readWorkRequest},
	{"I QP 0x", (*Log).readWorkRequest},
	{"..inf |", (*Log).readProtocolRow},
}

var rules = []rule{
	{"UCX  ERROR", nil},
	{"UCX ERROR", nil},
	{"NCCL WARN", nil},
	{"UCX  FATAL", nil},
	{"UCX FATAL", nil},
	{"Fatal: ", nil},
	{"Assertion ", nil},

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
	{"reconfiguration not supported", says(lanesDiffer, "endpoint ")},
	{"remote ep address for lane", says(lanesDiffer, "no ")},
	{"unpack address", says(badAddress, "failed to ")},

	{"create_ah(", (*Log).readAddressHandle},
	{"QP to RTR", (*Log).readReadyToReceive},
	{"ibv_modify_qp", (*Log).readModifyQP},
	{"devx_obj_modify", (*Log).readDevxFailure},
	{"Unable to create ah", says(kernelRefused, "")},
	{"(synd 0x", (*Log).readSyndrome},
	{"retry count exceeded", (*Log).readRetries},
	{"] with error on ", (*Log).readSRDCompletion},
	{"completion with error", (*Log).readVerbsCompletion},
	{"completion from peer", (*Log).readNCCLCompletion},
	{"poll_cq failed, status: ", (*Log).readNVSHMEMCompletion},
	{"failed for slice", (*Log).readMooncakeCompletion},
	{"unhandled timeout error", says(silentPeer, "")},
	{"Endpoint timeout", says(statusOnly, "")},
	{"file_name=/proc/", (*Log).readProcAccess},
	{"process_vm_", (*Log).readProcAccess},

	{"dest_addr=", (*Log).readConnect},
	{"number of connection retries", says(tcpFailed, "reached maximum ")},
	{"Connect: ", (*Log).readNCCLConnect},
	{"failed to connect to ", (*Log).readListenerFailure},
	{"got error event ", (*Log).readManagerEvent},
	{"is not enabled, enable", (*Log).readDisabledDevice},
	{"only one link type", (*Log).readMixedLinkTypes},

	{"ibv_create_cq", (*Log).readQueueFailure},
	{"ibv_create_qp", (*Log).readQueueFailure},
	{"QP TX wr", (*Log).readQueueFailure},
	{"Failed to create QP", (*Log).readQueueFailure},
	{"ibv_open_device", (*Log).readOpenFailure},
	{"ibv_reg_", (*Log).readRegistration},
	{"mem registration failed", says(noRegistration, "")},
	{"Failed to register memory", says(noRegistration, "")},
	{"port error", (*Log).readPortEvent},
	{"No available RNIC", says(noRNIC, "")},
	{"No suitable GID found", says(mooncakeNoGID, "")},
	{"GID is NULL, please", says(mooncakeNoGID, "")},
	{"failed for transport: IBGDA", says(noIBGDA, "")},

	{"ucp_ep_create", (*Log).readStatus},
	{"uct_iface_open(", (*Log).readStatus},
	{"Destination is unreachable", says(statusOnly, "")},
	{"Failed to create UCP worker", says(statusOnly, "")},
	{"NIXL_ERR_BACKEND", says(backendFailed, "")},

	{"node cfg#", (*Log).readConfig},
	{"self cfg#", (*Log).readConfig},
	{"ep_cfg[", (*Log).readOldConfig},
	{"] -> md[", (*Log).readDebugLane},
	{"(loaded from ", (*Log).readVersion},
	{"Library version: ", (*Log).readVersion},
	{"* env variable", (*Log).readSettings},
	{"UCX_IB_GID_INDEX=", (*Log).readPinnedIndex},
	{"No device found", (*Log).readNCCLNoDevice},
	{"IB_DISABLE set by environment to ", (*Log).readNCCLDisabled},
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

func (l *Log) readProcAccess(m *message) bool {
	if m.routine() || !strings.Contains(m.tail, "Permission denied") && !strings.Contains(m.tail, "not permitted") {
		return false
	}
	quote, _ := l.since(m, "open(")
	return l.add(m, event{kind: userNamespaces, quote: quote})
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

func (t *tally) logSetting(name, value string) {
	if _, seen := t.logged[name]; seen || len(t.logged) >= maxNames || len(name) > maxQuote {
		return
	}
	if t.logged == nil {
		t.logged = map[string]string{}
	}
	t.logged[strings.Clone(name)] = strings.Clone(value)
}
