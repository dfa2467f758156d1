package joblog

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
)

// anyProgram stands for whatever else prints into the log. Its failures are not understood, but they rule out an all-clear.
var anyProgram = &program{
	name: "The program", stack: anyStack,
	lines: []message{
		on((*Log).readAsyncEvent, "sync event", "async fatal event", "async error event"),
		on((*Log).readPinnedIndex, "GID_INDEX="),
		on((*Log).readTraceback, "Traceback (most recent"),
	},
}

var (
	foreignError = newKind(fabric.UnexplainedError, doubt, "The log reports a failure that reachwire does not know.", "Read the line quoted, and those before it.").as(foreign)
	traceback    = newKind(fabric.UnexplainedError, doubt, "The log has a stack trace.", "Read the error at its end.").as(trace)
)

func (l *Log) readTraceback(m *line) bool { return m.isQuiet() || l.add(m, event{kind: traceback}) }

// A failureWord says how surely a word means that something failed.
type failureWord uint8

const (
	noFailure failureWord = iota
	// possibleFailure needs a closer look, since programs also say it of what they can do without.
	possibleFailure
	certainFailure
)

var failureWords = [...][]string{
	possibleFailure: {
		" failed", "Failed ", "failed to ", " FAILED", "failure", "nable to ", "ouldn't ", "ould not ", "Cannot ", "cannot ", " timed out", "Timed out w", "Timed out a",
		"nreachable", " refused", "reset by ", "closed by peer", "closed by remote", "not allowed", "Broken pipe", "No route to", "nexpected ", " error ", "Error w", "Error o",
		"No such device", "Invalid argument", "Permission denied", "not permitted", "utput error",
	},
	certainFailure: {
		" ERROR ", "[ERROR]", "ERROR: ", "ERROR 0", "ERROR 1", "[error]", "Error: ", "error: ", " FATAL ", "[FATAL]", "FATAL: ", "Fatal: ", "atal error",
		"FailedError", "Exception: ", "Assertion ", "Segmentation fault", "Bus error", "core dumped", "terminate called", "Caught signal", "panicked at",
		"exited on signal", "MPI_ABORT was", "non-zero exit", "An error occurred",
	},
}

// reportsNumber reports whether the phrase is the name of a measurement or a counter, as in "mean error: 0.02" or "failed: 0".
func (m *line) reportsNumber() bool {
	value := strings.TrimLeft(m.tail, "s:= ")
	digits := leadingDigits(value)
	rest := value[len(digits):]
	isFraction := len(rest) > 1 && (rest[0] == '.' && leadingDigits(rest[1:]) != "" && strings.Count(firstWord(rest), ".") == 1 || rest[0] == '%')
	return digits != "" && (isFraction || digits == "0" && firstWord(rest) == "") || m.countsNone()
}

// countsNone tells the "0 failed" of a summary from "rank 0 failed".
func (m *line) countsNone() bool {
	before, ok := strings.CutSuffix(m.head, " 0")
	return ok && before != "" && !nameBytes[before[len(before)-1]] && (m.tail == "" || strings.IndexByte(",.;)", m.tail[0]) >= 0)
}

// isQuiet reports whether the head of a line has a level below errors.
func (m *line) isQuiet() bool {
	for i := 0; i < len(m.head); i++ {
		word := leadingName(m.head[i:])
		isValue := i > 0 && (m.head[i-1] == '=' || m.head[i-1] == '/') && !strings.HasSuffix(m.head[:i], "level=")
		i += len(word)
		switch level := glogLevel(word); {
		case word == "" || isValue:
		case level != 0:
			return level == 'I' || level == 'W'
		case strings.HasSuffix(word, "Error") || word == "ERROR" || word == "FATAL" || word == "CRITICAL" || word == "error":
			return false
		case strings.HasSuffix(word, "Warning") || slices.Contains(quietLevels, word):
			return true
		}
	}
	return m.routine()
}

var quietLevels = []string{"INFO", "DEBUG", "TRACE", "DIAG", "WARN", "WARNING", "warning", "warn", "info", "debug", "W", "I"}

// glogLevel returns the letter of glog's "E0603" or "E20250603", or 0.
func glogLevel(word string) byte {
	if (len(word) == 5 || len(word) == 9) && strings.IndexByte("IWEF", word[0]) >= 0 && leadingDigits(word[1:]) == word[1:] {
		return word[0]
	}
	return 0
}

// glogMarks returns the marks of a program that logs as glog does, by the names of its files.
func glogMarks(files ...string) []mark {
	marks := make([]mark, len(files))
	for i, file := range files {
		marks[i] = mark{phrase: file, until: "] ", holds: isGlogError}
	}
	return marks
}

// isGlogError reports whether the phrase lies in the header of an error, as in "E0603 20:16:59.104586 27322 file.cpp:271] ".
func isGlogError(m *line) bool {
	header := m.head[strings.LastIndexAny(m.head, "[]")+1:]
	for word := range strings.FieldsSeq(header) {
		if level := glogLevel(word[strings.LastIndexAny(word, ":m")+1:]); level != 0 || word == "E" {
			return level != 'I' && level != 'W'
		}
	}
	return false
}

// isRealFailure judges a line with a word of possible failure, which it is given as it is and in lower case.
func isRealFailure(text, lower string) bool {
	if isAboutNetwork(lower) || errnoIn(text) != noErrno {
		return true
	}
	if containsAny(lower, "import", "fall", "skip", "ignor", "retry", "instead", "optional", "default", "disabl") {
		return false
	}
	for _, start := range [...]string{"failed to ", "unable to ", "couldn't ", "could not "} {
		if before, _, ok := strings.Cut(lower, start); ok && (len(before) < 2 || !nameBytes[before[len(before)-2]]) {
			return true
		}
	}
	return containsAny(lower, " failed: ", " failed with") || strings.HasSuffix(strings.TrimRight(lower, ".! "), " failed")
}

// isAboutNetwork reports whether a text in lower case has a word that communication libraries use.
func isAboutNetwork(text string) bool {
	return containsAny(text, "connect", "socket", "peer", "remote", "endpoint", "transport", "transfer", "handshake", "network", "route", "reachable",
		"bootstrap", "rendezvous", "collective", "barrier", "communicat", "completion", "queue pair", " qp", " cq", " gid", " nic", " hca",
		"rdma", "verbs", "ibv_", "infiniband", "roce ", "mlx5", "fabric", " efa", " fi_", "nccl", "rccl", "ucx", "ucp_", "nixl", "shmem", "gloo", "mpi_", "pmix", "deepep")
}
