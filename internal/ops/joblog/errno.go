package joblog

import (
	"strconv"
	"strings"
)

// An errno is an error number of Linux, whichever system reads the log.
type errno uint8

const (
	noErrno       errno = 0
	ePerm         errno = 1
	eNoEnt        errno = 2
	eNoMem        errno = 12
	eAcces        errno = 13
	eFault        errno = 14
	eNoDev        errno = 19
	eInval        errno = 22
	eMFile        errno = 24
	eNoSpc        errno = 28
	ePipe         errno = 32
	eNoData       errno = 61
	eProtoNoSupp  errno = 93
	eOpNotSupp    errno = 95
	eAddrNotAvail errno = 99
	eNetUnreach   errno = 101
	eConnReset    errno = 104
	eTimedOut     errno = 110
	eConnRefused  errno = 111
	eHostUnreach  errno = 113
)

// errnoTexts holds strerror's words, those of failed connections first.
var errnoTexts = []struct {
	errno errno
	text  string
}{
	{eTimedOut, "Connection timed out"}, {eHostUnreach, "No route to host"}, {eNetUnreach, "Network is unreachable"},
	{eConnRefused, "Connection refused"}, {eConnReset, "Connection reset by peer"}, {ePipe, "Broken pipe"},
	{eNoDev, "No such device"}, {eAddrNotAvail, "Cannot assign requested address"}, {eNoData, "No data available"},
	{eInval, "Invalid argument"}, {eNoMem, "Cannot allocate memory"}, {eFault, "Bad address"}, {eMFile, "Too many open files"},
	{ePerm, "Operation not permitted"}, {eAcces, "Permission denied"}, {eNoEnt, "No such file or directory"},
	{eNoSpc, "No space left on device"}, {eOpNotSupp, "Operation not supported"}, {eProtoNoSupp, "Protocol not supported"},
}

// errnoIn returns the errno that a message gives, in words or else as a number.
func errnoIn(text string) errno {
	for _, known := range errnoTexts {
		if strings.Contains(text, known.text) {
			return known.errno
		}
	}
	for _, key := range [...]string{"errno", "error=", "RC:"} {
		if _, rest, ok := strings.Cut(text, key); ok {
			return errnoOf(strings.TrimLeft(rest, ":= -"))
		}
	}
	return noErrno
}

// errnoOf reads the number with which a text begins.
func errnoOf(text string) errno {
	number, err := strconv.ParseUint(leadingDigits(text), 10, 8)
	if err != nil {
		return noErrno
	}
	return errno(number)
}

func (e errno) String() string {
	for _, known := range errnoTexts {
		if known.errno == e {
			return known.text
		}
	}
	return ""
}

// A step is a part of setting up a connection. What its failure means depends on the errno.
type step struct {
	byErrno   map[errno]*kind
	otherwise *kind
}

var (
	openDevice  = step{map[errno]*kind{eNoMem: outOfDoorbells}, cannotOpen}
	createQueue = step{map[errno]*kind{eNoMem: queueLacksMemory, ePerm: queueLacksMemory, eInval: queueInvalid, eOpNotSupp: queueInvalid}, queueRefused}
	register    = step{map[errno]*kind{
		eNoMem: overMemlock, ePerm: overMemlock, eFault: cannotPin, eInval: badRegistration, eOpNotSupp: badRegistration, eProtoNoSupp: badRegistration,
	}, noRegistration}
	resolvePath = step{map[errno]*kind{
		eTimedOut: noNeighbour, eHostUnreach: noNeighbour, eNetUnreach: kernelNoRoute, eAddrNotAvail: gidGone, eNoData: gidGone,
	}, kernelRefused}
	connectByCM = step{map[errno]*kind{eNoDev: cmNoDevice, eNoEnt: cmNoDevice, eNetUnreach: kernelNoRoute, eConnRefused: cmRejected}, cmFailed}
	listenByCM  = step{map[errno]*kind{eNoDev: cmNoDevice, eNoEnt: cmNoDevice}, cannotListen}
	openSocket  = step{nil, cannotListen}
	connectTCP  = step{map[errno]*kind{eNetUnreach: socketNoRoute}, tcpFailed}
	shareMemory = step{map[errno]*kind{eNoEnt: noSharedSegment, eAcces: noSharedSegment, eInval: noSharedSegment, eNoSpc: sharedMemoryFull}, outOfMemory}
)

func (s step) kindFor(e errno) *kind {
	if k := s.byErrno[e]; k != nil {
		return k
	}
	if e == eMFile {
		return tooManyFiles
	}
	return s.otherwise
}

// failed reads a message that says that the step failed.
func (s step) failed(l *Log, m *line) bool {
	return l.add(m, event{kind: s.kindFor(errnoIn(m.body())), device: deviceIn(m.body())})
}
