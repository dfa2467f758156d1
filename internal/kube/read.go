package kube

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// Read calls each for every object of a "kubectl get" dump or a manifest, in
// JSON or YAML, with any number of documents. Lists are opened, and never held
// whole. An error from each ends the reading and is returned as it is; any other
// starts with name and line. After an error, discard the objects seen so far.
func Read(input io.Reader, name string, each func(Object) error) error {
	text := bufio.NewReaderSize(newTranscript(input), chunkBytes)
	out := &collector{name: name, each: each}
	read := readYAML
	// JSON objects with --- between them are YAML.
	if start, _ := text.Peek(chunkBytes); jsonStart.Match(start) && !bytes.Contains(start, []byte("\n---")) {
		read = readJSON
	}
	if err := read(text, out); err != nil {
		return err
	}
	if out.documents == 0 {
		return fmt.Errorf("%s: holds no Kubernetes object; expected a manifest, or the output of 'kubectl get -o json' or '-o yaml'", name)
	}
	return nil
}

const (
	chunkBytes = 64 << 10
	sniffBytes = 4 << 10
)

var jsonStart = regexp.MustCompile(`^\s*(\[\s*\]|(\[\s*)?\{\s*["}])`)

// A collector turns the documents and list items of either syntax into objects.
type collector struct {
	// name is the file's, or empty for a server's answer.
	name string
	each func(Object) error
	// list is what is known so far of the document being read.
	list listHeader
	// kindless holds items that wait for their list's kind, which may follow them.
	kindless      []Object
	kindlessBytes int

	documents, count int
}

// maxKindlessBytes bounds the only case in which items are held back.
const maxKindlessBytes = 256 << 20

type listHeader struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Continue string `json:"continue"`
	} `json:"metadata"`
}

func (c *collector) place(line int) string {
	if c.name == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", c.name, line)
}

func (c *collector) errorf(line int, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if c.name == "" {
		return err
	}
	return fmt.Errorf("%s: %w", c.place(line), err)
}

func (c *collector) tally(line int) error {
	if c.count++; c.count > MaxObjects {
		return c.errorf(line, "more than %d objects", MaxObjects)
	}
	return nil
}

func (c *collector) parse(raw []byte, line int) (Object, error) {
	object := Object{JSON: raw, Place: c.place(line)}
	if err := c.tally(line); err != nil {
		return object, err
	}
	if raw[0] != '{' {
		return object, c.errorf(line, "expected a Kubernetes object, found %.40s", raw)
	}
	err := json.Unmarshal(raw, &object)
	return object, object.explain(err)
}

// item takes one element of a list. The API server leaves out the kind of built-in ones.
func (c *collector) item(raw []byte, line int) error {
	object, err := c.parse(raw, line)
	switch {
	case err != nil:
		return err
	case object.Kind != "" || c.list.Kind != "":
		return c.emit(object)
	}
	c.kindless = append(c.kindless, object)
	if c.kindlessBytes += len(raw); c.kindlessBytes > maxKindlessBytes {
		return c.errorf(line, "more than %d MiB of items without a kind; put the list's kind first", maxKindlessBytes>>20)
	}
	return nil
}

func (c *collector) emit(object Object) error {
	if object.Kind == "" {
		object.APIVersion, object.Kind = c.list.APIVersion, strings.TrimSuffix(c.list.Kind, "List")
	}
	switch {
	case object.Kind == "":
		return object.Errorf("has no kind; is this a Kubernetes object, and is the file complete?")
	case object.Kind == "Status":
		return object.Errorf("is a server's error reply, not an object: %.200s", object.JSON)
	case strings.HasSuffix(object.Kind, "List") && hasItems(object):
		return object.Errorf("is a list inside a list; write them one after the other")
	}
	return c.each(object)
}

func hasItems(object Object) bool {
	var list struct{ Items []struct{} }
	return json.Unmarshal(object.JSON, &list) == nil && len(list.Items) > 0
}

// header notes the fields of a list that came before its items.
func (c *collector) header(raw []byte, line int) error {
	return Object{JSON: raw, Place: c.place(line)}.Decode(&c.list)
}

// document ends a top-level value. Of a list, raw holds all but the items.
func (c *collector) document(raw []byte, line int, isList bool) error {
	c.documents++
	c.list = listHeader{}
	if !isList {
		object, err := c.parse(raw, line)
		if err != nil {
			return err
		}
		return c.emit(object)
	}
	if err := errors.Join(c.tally(line), c.header(raw, line)); err != nil {
		return err
	}
	switch {
	case c.list.Kind == "":
		return c.errorf(line, "the list has no kind, so the file is probably cut short; save it again")
	case c.list.Metadata.Continue != "" && c.name != "":
		return c.errorf(line, "the list is only one page of several; save it with 'kubectl get', which fetches all")
	}
	for _, object := range c.kindless {
		if err := c.emit(object); err != nil {
			return err
		}
	}
	c.kindless, c.kindlessBytes = nil, 0
	if c.name != "" {
		c.list = listHeader{}
	}
	return nil
}
