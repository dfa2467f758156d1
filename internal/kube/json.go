package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/reachwire/reachwire/internal/errs"
)

var errObjectTooLarge = fmt.Errorf("an object is larger than %d MiB", MaxObjectBytes>>20)

// A meter counts lines, and refuses to read more than one object's worth at a stretch.
type meter struct {
	input    io.Reader
	newlines int
	stretch  int
}

func (m *meter) Read(into []byte) (int, error) {
	if m.stretch > MaxObjectBytes {
		return 0, errObjectTooLarge
	}
	// Short reads keep the decoder's look-ahead, which line has to count, small.
	n, err := m.input.Read(into[:min(len(into), 4<<10)])
	m.stretch += n
	m.newlines += countLines(into[:n])
	return n, err
}

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }

type jsonReader struct {
	meter   *meter
	decoder *json.Decoder
	out     *collector
	ahead   bytes.Buffer
}

func readJSON(input io.Reader, out *collector) error {
	r := &jsonReader{meter: &meter{input: input}, out: out}
	r.decoder = json.NewDecoder(r.meter)
	for {
		token, err := r.decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && len(bytes.TrimSpace(r.unread())) == 0:
			return nil
		case err != nil:
			err = r.explain(err)
		case token == json.Delim('{'):
			err = r.document()
		case token == json.Delim('['):
			line := r.line()
			if err = r.items(); err == nil {
				err = out.document([]byte(`{"kind":"List"}`), line, true)
			}
		default:
			err = out.errorf(r.line(), "expected a Kubernetes object, found %.40q", fmt.Sprint(token))
		}
		if err != nil {
			return err
		}
	}
}

// document reads the rest of an object whose brace has been read.
func (r *jsonReader) document() error {
	line := r.line()
	fields := map[string]json.RawMessage{}
	isList := false
	for r.decoder.More() {
		token, err := r.decoder.Token()
		if err != nil {
			return r.explain(err)
		}
		key, _ := token.(string)
		if _, seen := fields[key]; seen || (key == "items" && isList) {
			return r.out.errorf(r.line(), "the key %q appears twice", key)
		}
		if key == "items" {
			isList = true
			err = r.list(joinFields(fields), line)
		} else {
			fields[key], err = r.value()
		}
		if err != nil {
			return err
		}
	}
	if err := r.closing(); err != nil {
		return err
	}
	return r.out.document(joinFields(fields), line, isList)
}

func joinFields(fields map[string]json.RawMessage) []byte {
	joined, _ := json.Marshal(fields) // The decoder has validated every value.
	return joined
}

func (r *jsonReader) list(header []byte, line int) error {
	if err := r.out.header(header, line); err != nil {
		return err
	}
	switch token, err := r.decoder.Token(); {
	case err != nil:
		return r.explain(err)
	case token == nil:
		return nil
	case token != json.Delim('['):
		return r.out.errorf(r.line(), "items is not a list")
	}
	return r.items()
}

func (r *jsonReader) items() error {
	for r.decoder.More() {
		raw, err := r.value()
		if err != nil {
			return err
		}
		r.meter.stretch = 0
		if err := r.out.item(raw, r.line()-countLines(raw)); err != nil {
			return err
		}
	}
	return r.closing()
}

func (r *jsonReader) closing() error {
	if _, err := r.decoder.Token(); err != nil {
		return r.explain(err)
	}
	r.meter.stretch = 0
	return nil
}

func (r *jsonReader) value() (json.RawMessage, error) {
	var raw json.RawMessage
	err := r.decoder.Decode(&raw)
	if err == nil {
		return raw, nil
	}
	// The decoder stays at the start of a bad value, and its offsets skip tokens: scan the value again.
	unread := r.unread()
	if syntax, ok := errs.As[*json.SyntaxError](json.Unmarshal(unread, &raw)); ok && syntax.Error() == err.Error() {
		within := countLines(unread[:max(syntax.Offset-1, 0)])
		return nil, r.out.errorf(r.line()+within, "bad JSON: %w", err)
	}
	return nil, r.explain(err)
}

func (r *jsonReader) explain(err error) error {
	if _, ok := errs.As[*json.SyntaxError](err); ok {
		return r.out.errorf(r.line(), "bad JSON: %w", err)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return r.out.errorf(r.meter.newlines+1, "the JSON is cut short")
	}
	return r.out.errorf(r.meter.newlines+1, "%w", err)
}

func (r *jsonReader) unread() []byte {
	r.ahead.Reset()
	_, _ = r.ahead.ReadFrom(r.decoder.Buffered()) // Memory cannot fail to be read.
	return r.ahead.Bytes()
}

// line is the line at which the decoder stands.
func (r *jsonReader) line() int { return 1 + r.meter.newlines - countLines(r.unread()) }
