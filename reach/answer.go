package reach

import (
	"fmt"
	"slices"
)

// Worse returns the answer that is further from a yes.
func (a Answer) Worse(b Answer) Answer {
	if a == Reachable || b == Unreachable {
		return b
	}
	return a
}

// UnmarshalText reads what MarshalText writes.
func (a *Answer) UnmarshalText(text []byte) error {
	i := slices.Index(answerNames, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not an answer", text)
	}
	*a = Answer(i)
	return nil
}

// UnmarshalText reads what MarshalText writes.
func (t *Transport) UnmarshalText(text []byte) error {
	var known bool
	if *t, known = TransportNamed(string(text)); !known {
		return fmt.Errorf("%q is not a transport", text)
	}
	return nil
}
