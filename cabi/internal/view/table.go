// Package view holds what libreachwire keeps between calls: the local side's
// facts, behind handles that many threads may use, refresh and close at once.
package view

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// MaxOpen is how many views can be open at once.
const MaxOpen = 1 << 14

// The errors of a [Table].
var (
	ErrClosed  = errors.New("the view is not open")
	ErrTooMany = fmt.Errorf("the limit of %d open views is reached", MaxOpen)
)

// A Handle is a slot of the table, plus MaxOpen times a serial number from 1.
// So none is zero, and a stale one cannot name the slot's next view.
type Handle uint64

// A Table holds the open views. Reading one takes no lock.
type Table struct {
	slots [MaxOpen]atomic.Pointer[view]

	mutex  sync.Mutex
	serial Handle
	used   Handle   // how many slots have ever held a view
	free   []Handle // those of them that are empty
}

type view struct {
	handle     Handle
	facts      atomic.Pointer[Facts]
	refreshing sync.Mutex
}

// Open stores facts, which must not change afterwards.
func (t *Table) Open(facts *Facts) (Handle, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	slot := t.used
	switch last := len(t.free) - 1; {
	case last >= 0:
		slot, t.free = t.free[last], t.free[:last]
	case slot == MaxOpen:
		return 0, ErrTooMany
	default:
		t.used++
	}
	t.serial++
	v := &view{handle: t.serial*MaxOpen + slot}
	v.facts.Store(facts)
	t.slots[slot].Store(v)
	return v.handle, nil
}

func (t *Table) find(handle Handle) *view {
	if v := t.slots[handle%MaxOpen].Load(); v != nil && v.handle == handle {
		return v
	}
	return nil
}

// Facts returns a view's current facts, or nil if it is not open.
func (t *Table) Facts(handle Handle) *Facts {
	if v := t.find(handle); v != nil {
		return v.facts.Load()
	}
	return nil
}

// Refresh replaces a view's facts with those that gather returns, even beside an
// error. Refreshes of one view take turns, so older facts never replace newer ones.
func (t *Table) Refresh(handle Handle, gather func() (*Facts, error)) error {
	v := t.find(handle)
	if v == nil {
		return ErrClosed
	}
	v.refreshing.Lock()
	defer v.refreshing.Unlock()
	facts, err := gather()
	if facts != nil {
		facts.numberAfter(v.facts.Load())
		v.facts.Store(facts)
	}
	return err
}

// Close forgets a view. Those who hold its facts can go on using them.
func (t *Table) Close(handle Handle) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.find(handle) == nil {
		return ErrClosed
	}
	t.slots[handle%MaxOpen].Store(nil)
	t.free = append(t.free, handle%MaxOpen)
	return nil
}
