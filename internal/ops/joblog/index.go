package joblog

import (
	"strings"
	"sync"
)

// Wherever a phrase of at least shortestPhrase bytes lies in a text, one of its pieces begins
// at a multiple of stride. Looking up only those pieces finds any number of phrases in one pass.
const (
	pieceLength    = 4
	stride         = 4
	shortestPhrase = stride + pieceLength - 1

	hashBits = 18
	buckets  = 4096
)

// An index finds phrases, each of which stands for a value.
type index[V any] struct {
	stride     int
	filter     filter
	candidates [buckets][]candidate[V]
}

type candidate[V any] struct {
	placedPhrase
	value *V
}

// A placedPhrase is a phrase and the offset of the piece by which it is found.
type placedPhrase struct {
	phrase string
	offset int
}

// add enters, for each alignment that a phrase can have, its rarest piece.
func (x *index[V]) add(phrase string, value V) {
	for alignment := range x.stride {
		best, least := alignment, commonness(phrase[alignment:])
		for offset := alignment + x.stride; offset+pieceLength <= len(phrase); offset += x.stride {
			if rating := commonness(phrase[offset:]); rating < least {
				best, least = offset, rating
			}
		}
		h := hash(pieceAt(phrase, best))
		x.filter[h], x.candidates[h%buckets] = 1, append(x.candidates[h%buckets], candidate[V]{placedPhrase{phrase, best}, &value})
	}
}

// typicalOutput stands for the bulk of a log. A piece that is unlike it is seldom found by chance, which is all that it decides.
const typicalOutput = `node01:4100:4200 [0] NCCL INFO AllReduce: opCount 1a sendbuff 0x7f00 recvbuff count 1024 datatype 7 op 0 root 0 comm stream
[1700000000.100000] [node01:4100:0] ib_iface.c:100 UCX  DEBUG created interface using rc_mlx5/mlx5_0:1 on worker, local and remote address of the device
[2025-01-01 00:00:00] INFO training iteration 100 | consumed samples: 100 | elapsed time per iteration (ms): 1.0 | learning rate | lm loss: 1.0 |
Received request for the model from the client, connection to the server is complete with status OK, generation throughput in tokens`

var pairCounts = sync.OnceValue(func() *[1 << 16]uint8 {
	var counts [1 << 16]uint8
	for i := range len(typicalOutput) - 1 {
		counts[pairAt(typicalOutput, i)]++
	}
	return &counts
})

func pairAt(text string, i int) uint16 { return uint16(text[i]) | uint16(text[i+1])<<8 }

// commonness rates the first piece of a text by its pairs of letters, and far higher if it is itself typical.
func commonness(text string) int {
	product, counts := 1, pairCounts()
	for i := range pieceLength - 1 {
		product *= 1 + 4*int(counts[pairAt(text, i)])
	}
	if strings.Contains(typicalOutput, text[:pieceLength]) {
		return product << 8
	}
	return product
}

func pieceAt(text string, i int) uint32 {
	t := text[i : i+pieceLength]
	return uint32(t[0]) | uint32(t[1])<<8 | uint32(t[2])<<16 | uint32(t[3])<<24
}

func hash(piece uint32) uint32 { return piece * 0x9e3779b1 >> (32 - hashBits) }

// next returns the next place, in steps of the stride, at which the piece of a whole phrase lies, and the candidates for it.
// At the end of the text there are none.
func (x *index[V]) next(text string, i int) (int, []candidate[V]) {
	for ; ; i += x.stride {
		if x.stride == stride {
			i = x.filter.skip(text, i)
		}
		if i+pieceLength > len(text) {
			return len(text), nil
		}
		if h := hash(pieceAt(text, i)); x.filter[h] != 0 {
			candidates := x.candidates[h%buckets]
			for j := range candidates {
				if candidates[j].startIn(text, i) >= 0 {
					return i, candidates[j:]
				}
			}
		}
	}
}

// A filter is not zero at the hash of each piece. It is sparse, since a hit by chance costs as much as twenty misses.
type filter [1 << hashBits]uint8

// skip passes the text in which no piece lies. It is where the time of a large log goes.
func (f *filter) skip(text string, i int) int {
	const block = 4 * stride
	for ; i+block <= len(text); i += block {
		b := text[i : i+block]
		if f[hash(pieceAt(b, 0))]|f[hash(pieceAt(b, 4))]|f[hash(pieceAt(b, 8))]|f[hash(pieceAt(b, 12))] != 0 {
			for f[hash(pieceAt(text, i))] == 0 {
				i += stride
			}
			break
		}
	}
	return i
}

// startIn returns where the phrase begins if its piece lies at a place of a text, or else -1.
func (p *placedPhrase) startIn(text string, i int) int {
	start := i - p.offset
	end := start + len(p.phrase)
	if start < 0 || end > len(text) || text[start] != p.phrase[0] || text[end-1] != p.phrase[len(p.phrase)-1] || text[start:end] != p.phrase {
		return -1
	}
	return start
}
