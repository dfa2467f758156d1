package health

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
)

const (
	stateFormat = 1
	// MaxStateSize is the size in bytes of the largest state file.
	MaxStateSize = 16 << 20
	// maxSMChanges bounds the changes of master that a port remembers.
	maxSMChanges = 1000

	minute seconds = 60
	hour   seconds = 3600
)

// seconds is a point on a State's own clock, which starts at 0 and never runs back, or a span of it.
type seconds float64

func (s seconds) String() string {
	span := time.Duration(min(float64(s), 1e9) * float64(time.Second))
	if s >= 1 {
		return span.Round(time.Second).String()
	}
	return span.Round(time.Millisecond).String()
}

// A State is what one judgement of a host leaves for the next: counter values,
// their increases in the past hour, failed queue pairs, and changes of the subnet manager.
type State struct{ stateFile }

type stateFile struct {
	Format int                `json:"reachwire_state"`
	Host   string             `json:"hostname,omitzero"`
	BootID string             `json:"boot_id,omitzero"`
	Time   time.Time          `json:"time,omitzero"`
	Uptime host.Fact[float64] `json:"uptime,omitzero"`
	Clock  seconds            `json:"clock"`
	// Places holds devices and ports, by their keys.
	Places map[string]*placeState `json:"places"`
}

type placeState struct {
	// Role is that which a port had when it was last active.
	Role     ports.Role              `json:"role,omitzero"`
	Counters map[string]counterState `json:"counters,omitzero"`
	Failed   []host.QP               `json:"failed_qps,omitzero"`
	SM       *smState                `json:"sm,omitzero"`
}

type counterState struct {
	Value uint64  `json:"value"`
	At    seconds `json:"at"`
	Rises []rise  `json:"rises,omitzero"`
}

// A rise is an increase between two samples, or between several within a minute.
type rise struct {
	From seconds `json:"from"`
	To   seconds `json:"to"`
	By   uint64  `json:"by"`
}

type smState struct {
	LID     ibaddr.LID  `json:"lid"`
	GUID    ibaddr.GUID `json:"guid,omitzero"`
	Former  string      `json:"former,omitzero"`
	Changes []seconds   `json:"changes,omitzero"`
}

// Encode returns the content of a state file.
func (s *State) Encode() ([]byte, error) {
	data, err := json.Marshal(s.stateFile)
	return append(data, '\n'), err
}

// DecodeState reads a state file. After an error the caller has no baseline, and goes on without.
func DecodeState(data []byte) (*State, error) {
	if len(data) > MaxStateSize {
		return nil, fmt.Errorf("larger than %d MiB", MaxStateSize>>20)
	}
	var s State
	err := json.Unmarshal(data, &s.stateFile)
	switch {
	case s.Format == 0 && err == nil:
		return nil, errors.New("not a state file")
	case s.Format != 0 && s.Format != stateFormat:
		return nil, fmt.Errorf("format %d, where this release reads format %d", s.Format, stateFormat)
	case err != nil:
		return nil, fmt.Errorf("damaged: %w", err)
	case !s.isSound():
		return nil, errors.New("damaged: its times are out of order")
	}
	return &s, nil
}

func (s *State) isSound() bool {
	ordered := func(from, to seconds) bool { return 0 <= from && from <= to && to <= s.Clock }
	sound := ordered(0, s.Clock) && s.Clock < 1e12
	for _, place := range s.Places {
		if place == nil {
			return false
		}
		for _, counter := range place.Counters {
			sound = sound && ordered(0, counter.At)
			for _, r := range counter.Rises {
				sound = sound && ordered(r.From, r.To)
			}
		}
	}
	return sound
}

// advance returns the part of earlier that still applies to h, and an empty state for h's moment.
func advance(earlier *State, h *host.Host, now time.Time) (past, next *State) {
	next = &State{stateFile{Format: stateFormat, Host: h.Name.Or(""), BootID: h.BootID.Or(""), Time: now, Places: map[string]*placeState{}}}
	if h.Health != nil {
		next.Uptime = h.Health.Uptime
		if !h.Health.Time.IsZero() {
			next.Time = h.Health.Time
		}
	}
	if earlier == nil || !earlier.continuesIn(next) {
		return &State{}, next
	}
	next.Clock = earlier.Clock + max(elapsed(earlier, next), 0)
	return earlier, next
}

// continuesIn reports whether next can be a later sample of the same boot.
func (s *State) continuesIn(next *State) bool {
	if s.BootID != "" && next.BootID != "" {
		if s.BootID != next.BootID {
			return false
		}
	} else if s.Host != "" && next.Host != "" && s.Host != next.Host {
		return false
	}
	return !s.Uptime.IsKnown() || next.Uptime.Or(math.Inf(1)) >= s.Uptime.Or(0)
}

func elapsed(from, to *State) seconds {
	switch {
	case from.Uptime.IsKnown() && to.Uptime.IsKnown():
		return seconds(to.Uptime.Or(0) - from.Uptime.Or(0))
	case from.Time.IsZero() || to.Time.IsZero():
		return 0
	}
	return seconds(to.Time.Sub(from.Time).Seconds())
}

// before returns what the earlier state knows about a device or port.
func (j *judge) before(key string) placeState {
	if place := j.past.Places[key]; place != nil {
		return *place
	}
	return placeState{}
}

// after returns where the next state keeps a device or port.
func (j *judge) after(key string) *placeState {
	places := j.report.State.Places
	if places[key] == nil {
		places[key] = &placeState{}
	}
	return places[key]
}

// A change is what became of a counter.
type change struct {
	value uint64
	// compared says that there is an earlier value, and reset that it was higher.
	compared, reset bool
	// rise is the increase in the samples that end in the past hour, which took span.
	rise uint64
	span seconds
	// perHour is the part of rise that falls in the past hour, if each increase was spread evenly.
	perHour float64
}

func (c change) period() string {
	if c.span == 0 {
		return "since the earlier sample"
	}
	return "in " + c.span.String()
}

// track compares a reading with its history, and passes that on to the next state. It returns false if there is no value.
func (j *judge) track(key, name string, reading host.Reading) (change, bool) {
	old, hadOld := j.before(key).Counters[name]
	value, ok := reading.Get()
	if !ok {
		return change{}, false
	}
	now := j.report.State.Clock
	c := change{value: value, compared: hadOld && value >= old.Value, reset: hadOld && value < old.Value}
	next := counterState{Value: value, At: now}
	if c.compared {
		next.Rises = recentRises(old.Rises, rise{old.At, now, value - old.Value})
	}
	j.countersAfter(key)[name] = next
	for _, r := range next.Rises {
		c.rise += r.By
		c.span = max(c.span, now-r.From)
		share := 1.0
		if r.From < now-hour {
			share = float64((r.To - (now - hour)) / (r.To - r.From))
		}
		c.perHour += share * float64(r.By)
	}
	return c, true
}

func (j *judge) countersAfter(key string) map[string]counterState {
	place := j.after(key)
	if place.Counters == nil {
		place.Counters = make(map[string]counterState, len(j.before(key).Counters))
	}
	return place.Counters
}

// keepBaselines passes on the counters that this sample could not read, so that their increase shows later.
func (j *judge) keepBaselines(key string) {
	before := j.before(key).Counters
	if len(before) == 0 {
		return
	}
	after := j.countersAfter(key)
	for name, old := range before {
		if _, tracked := after[name]; !tracked {
			after[name] = old
		}
	}
}

// recentRises returns a copy of the rises that end in the past hour, with latest added.
func recentRises(old []rise, latest rise) []rise {
	var recent []rise
	for _, r := range old {
		if r.To > latest.To-hour {
			recent = append(recent, r)
		}
	}
	switch last := len(recent) - 1; {
	case latest.By == 0:
	case last >= 0 && latest.To-recent[last].From < minute:
		recent[last].To = latest.To
		recent[last].By += latest.By
	default:
		recent = append(recent, latest)
	}
	return recent
}
