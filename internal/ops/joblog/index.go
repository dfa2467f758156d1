package joblog

import (
	"slices"
	"strings"
	"sync"
)

// A phrase that is at least 2n-1 bytes long holds, wherever it lies in a text, a piece
// of n bytes that begins at a multiple of n. Looking up only those pieces finds any
// number of phrases in one pass. The close search has n = stride, and the skim twice that.
const (
	stride         = 4
	shortestPhrase = 2*stride - 1

	skimStride       = 2 * stride
	shortestLandmark = 2*skimStride - 1

	slotBits = 15
)

const backtrace = "==== backtrace "

// landmarks holds the messages that can come on a line without "UCX" or "WARN".
var landmarks = []string{
	"retry count exceeded", "unhandled timeout", "transport retry counter", "ib_mlx5_log.c:1",
	"process_vm_readv", "process_vm_writev", "completion with error", "completion from peer", "ucp_ep_create(proc",
	"Destination is unreachable", "Endpoint timeout", "NIXL_ERR_BACKEND", "inter-node cfg#", "Library version: ",
	"non-zero status: ", "Failed to modify QP", "Process failed for slice", "No device found", "via NET/Socket/", "Connected all rings",
	"Unable to create ah", "mem registration failed", "failed for transport: IBGDA", "Failed to register memory", "Failed to create QP",
	"No available RNIC", "No suitable GID found", "GID is NULL, please", "IB_DISABLE set by", "mlx5dv_devx_obj_modify", "Failed to create UCP",
	"endpoint reconfiguration", "no remote ep address", backtrace,
}

type candidate struct {
	rule   *rule
	offset int
}

type index struct {
	// slots holds, by the hash of a piece, an index into candidates, or 0. Several hashes may share one.
	slots      [1 << slotBits]uint8
	candidates [256][]candidate
}

func newIndex(rules []rule, pieceLength int, hash func(string, int) uint32) *index {
	x, used := &index{}, 0
	for i := range rules {
		for offset := range pieceLength {
			slot := &x.slots[hash(rules[i].phrase, offset)]
			if *slot == 0 {
				*slot, used = uint8(1+used%(len(x.candidates)-1)), used+1
			}
			x.candidates[*slot] = append(x.candidates[*slot], candidate{&rules[i], offset})
		}
	}
	return x
}

var (
	phrases    = sync.OnceValue(func() *index { return newIndex(slices.Concat(rules, laterRules), stride, hashAt) })
	laterLines = sync.OnceValue(func() *index { return newIndex(laterRules, stride, hashAt) })

	landmarkIndex = sync.OnceValue(func() *index {
		marks := make([]rule, len(landmarks))
		for i, phrase := range landmarks {
			marks[i].phrase = phrase
		}
		return newIndex(marks, skimStride, longHashAt)
	})
)

func hashAt(text string, i int) uint32 {
	t := text[i : i+stride]
	return (uint32(t[0]) | uint32(t[1])<<8 | uint32(t[2])<<16 | uint32(t[3])<<24) * 0x9e3779b1 >> (32 - slotBits)
}

func longHashAt(text string, i int) uint32 {
	t := text[i : i+skimStride]
	return uint32((uint64(t[0]) | uint64(t[1])<<8 | uint64(t[2])<<16 | uint64(t[3])<<24 |
		uint64(t[4])<<32 | uint64(t[5])<<40 | uint64(t[6])<<48 | uint64(t[7])<<56) * 0x9e3779b97f4a7c15 >> (64 - slotBits))
}

// next returns the next place, in steps of stride, at which a phrase may lie, or len(text).
func (x *index) next(text string, i int) int {
	for ; i+stride <= len(text); i += stride {
		if x.slots[hashAt(text, i)] != 0 {
			return i
		}
	}
	return len(text)
}

// nextLandmark returns a place inside the first landmark from i on, or limit if none comes before that.
func (x *index) nextLandmark(text string, i, limit int) int {
	const block = 4 * skimStride
	for ; i < limit && i+skimStride <= len(text); i += skimStride {
		for end := min(limit, len(text)) - block - skimStride; i < end; i += block {
			b := text[i : i+block]
			if x.slots[longHashAt(b, 0)]|x.slots[longHashAt(b, 8)]|x.slots[longHashAt(b, 16)]|x.slots[longHashAt(b, 24)] != 0 {
				break
			}
		}
		for _, c := range x.candidates[x.slots[longHashAt(text, i)]] {
			if i >= c.offset && strings.HasPrefix(text[i-c.offset:], c.rule.phrase) {
				return i
			}
		}
	}
	return limit
}

// A skimmer finds the lines of a text that are worth a close search.
type skimmer struct {
	text string
	// ucx and warning are the next places of those words, once they have been looked for.
	ucx, warning int
}

// next returns a place on the first such line from a place on, or len(text).
func (s *skimmer) next(from int) int {
	if s.ucx <= from {
		s.ucx = findByRareByte(s.text, from, "UCX", 2)
	}
	if s.warning <= from {
		s.warning = findByRareByte(s.text, from, "WARN ", 0)
	}
	limit := min(s.ucx, s.warning)
	if strings.HasPrefix(s.text[limit:], "UCX  ") && strings.IndexByte(s.text[from:limit], '\n') < 0 {
		return limit // the very next line is UCX's own
	}
	return landmarkIndex().nextLandmark(s.text, from, limit)
}

// findByRareByte is strings.Index at the speed of IndexByte. It returns len(text) for no match.
func findByRareByte(text string, from int, word string, rare int) int {
	for from += rare; from < len(text); from++ {
		i := strings.IndexByte(text[from:], word[rare])
		if i < 0 {
			break
		}
		if from += i; strings.HasPrefix(text[from-rare:], word) {
			return from - rare
		}
	}
	return len(text)
}
