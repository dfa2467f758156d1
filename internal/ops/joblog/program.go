package joblog

import (
	"slices"
	"strings"
	"sync"

	"github.com/reachwire/reachwire/fabric/pair"
)

// A program is one whose output is understood. Each has a file of its own.
type program struct {
	name  string
	stack *stack
	// marks tell the lines that it prints as errors.
	marks []mark
	// isBare says that it prints no header at all, so that a line which has one is another program's.
	isBare bool
	// lines are looked for everywhere, so their phrases are distinctive, and at least shortestPhrase long.
	// The first on a line counts.
	lines []message
	// errors are looked for only in a line that has a mark and none of those. Their phrases are
	// in lower case, and match any case. The first in the list counts, and [sharedErrors] come last.
	errors []message
}

var programs = []*program{
	ucx, nccl, ofiPlugin, pytorch, nixl, nixlOverLibfabric, nvshmem, mooncake, openMPIOverUCX, openMPI, libfabric, rdmaCore, rping, perftest, kernel, anyProgram,
}

// A message is the one record of a thing that a program says: how to spot it, and what follows from it.
type message struct {
	read    reader
	phrases []string
}

// A reader counts what a line proves, with the values that it carries. It reports false if the line is another one after all.
type reader func(*Log, *line) bool

func on(read reader, phrases ...string) message { return message{read, phrases} }

// means returns the reader of a message that always proves the same, and carries at most a device.
func means(k *kind) reader {
	return func(l *Log, m *line) bool {
		return !m.routine() && l.add(m, event{kind: k, device: deviceIn(m.body())})
	}
}

// harmless reads a message that only looks like a failure.
func harmless(*Log, *line) bool { return true }

// with narrows a reader to the lines that also hold some text.
func (read reader) with(text string) reader {
	return func(l *Log, m *line) bool { return strings.Contains(m.whole(), text) && read(l, m) }
}

// A mark is what a program puts before the text of an error.
type mark struct {
	phrase string
	// until ends the header, if that goes on after the phrase.
	until string
	// isNumbered says that the header ends with a number after the phrase.
	isNumbered bool
	// holds, if set, tells errors from other lines with the phrase.
	holds func(*line) bool
	// unknown is what the line means if no message fits. The default is [unexplained].
	unknown *kind
}

// A stack is a library that sets up connections, with the words that advice about it needs.
// Programs that are built on one share it.
type stack struct {
	// devices, gidIndex and sockets are the settings that choose its RDMA ports, its GID and its TCP interface.
	devices, gidIndex, sockets string
	// rails is the setting that keeps traffic on its rail, and debug the one that prints more.
	rails, debug string
	// model is the name under which reachwire checks it.
	model pair.Stack
}

// anyStack stands for the kernel, libibverbs and programs that are not known. What they say bears on every stack.
var anyStack = &stack{
	devices: "the program's choice of device", gidIndex: "the program's GID index", sockets: "the program's choice of interface",
	rails: "each device paired with the same one of the peer", debug: "UCX_LOG_LEVEL=info or NCCL_DEBUG=INFO", model: pair.Verbs,
}

func (s *stack) bearsOn(other *stack) bool { return s == other || s == anyStack || other == anyStack }

// A sign is what a phrase in the index of all lines stands for: a message, a mark, or a word of failure.
type sign struct {
	program *program
	read    reader
	mark    *mark
	failure failureWord
}

var signs = sync.OnceValue(func() *index[sign] {
	x := &index[sign]{stride: stride}
	for _, p := range programs {
		for i := range p.marks {
			x.add(p.marks[i].phrase, sign{program: p, mark: &p.marks[i]})
		}
		addMessages(x, p, p.lines)
	}
	for word, phrases := range failureWords {
		for _, phrase := range phrases {
			x.add(phrase, sign{failure: failureWord(word)})
		}
	}
	return x
})

// laterSigns finds only the later lines of messages that have several.
var laterSigns = sync.OnceValue(func() *index[sign] {
	x := &index[sign]{stride: stride}
	addMessages(x, ucx, laterLines)
	return x
})

func addMessages(x *index[sign], p *program, messages []message) {
	for _, m := range messages {
		for _, phrase := range m.phrases {
			x.add(phrase, sign{program: p, read: m.read})
		}
	}
}

// A rankedReader is a message's reader with its place in the list.
type rankedReader struct {
	rank int
	read reader
}

// errorIndexes holds each program's index of errors, which is built when it is first needed.
var errorIndexes = func() map[*program]func() *index[rankedReader] {
	indexes := map[*program]func() *index[rankedReader]{}
	for _, p := range programs {
		indexes[p] = sync.OnceValue(func() *index[rankedReader] {
			x := &index[rankedReader]{stride: 1}
			for rank, m := range slices.Concat(p.errors, sharedErrors(p)) {
				for _, phrase := range m.phrases {
					x.add(phrase, rankedReader{rank, m.read})
				}
			}
			return x
		})
	}
	return indexes
}()
