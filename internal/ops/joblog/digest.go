package joblog

import "hash/maphash"

// A digest stands for a name in a table, where comparing the names would cost a cache
// miss on every line. Among maxPeers names, two collide in one run out of billions.
type digest uint64

var seed = maphash.MakeSeed()

func digestOf(name string) digest { return digest(maphash.String(seed, name)) | 1 }

// A digestTable is a map from digests that touches one cache line where Go's touches three.
type digestTable[V any] struct {
	// slots has a power of two for its length, and is never more than three quarters full.
	slots []digestSlot[V]
	used  int
}

type digestSlot[V any] struct {
	key   digest
	value V
}

func (t *digestTable[V]) slot(key digest) *digestSlot[V] {
	for i := int(key >> 33); ; i++ {
		if s := &t.slots[i&(len(t.slots)-1)]; s.key == key || s.key == 0 {
			return s
		}
	}
}

// get returns the value of a key, or nil. It is valid until the next put.
func (t *digestTable[V]) get(key digest) *V {
	if t.used > 0 {
		if s := t.slot(key); s.key == key {
			return &s.value
		}
	}
	return nil
}

// put adds a key that the table lacks.
func (t *digestTable[V]) put(key digest, value V) {
	if t.used++; 4*t.used > 3*len(t.slots) {
		old := t.slots
		t.slots = make([]digestSlot[V], max(2*len(old), 16))
		for _, s := range old {
			if s.key != 0 {
				*t.slot(s.key) = s
			}
		}
	}
	*t.slot(key) = digestSlot[V]{key, value}
}
