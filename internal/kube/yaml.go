package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// batchBytes is how much of a list is parsed at once. The YAML library builds a
// whole document in memory, at many times its size, so a long list is cut
// between items. An alias therefore reaches only anchors in its own batch.
const batchBytes = 512 << 10

var (
	documentMarker = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	itemsKey       = regexp.MustCompile(`^items:\s*(#.*\s*)?$`)
	yamlComplaint  = regexp.MustCompile(`^yaml: (?:unmarshal errors:\s+)?(?:line (\d+): )?(.*?)(?: at line \d+)?(?:\n|$)`)
)

// A yamlReader cuts a stream into documents, and long lists into batches.
type yamlReader struct {
	out *collector
	// text is the document so far, less the batches already parsed.
	text []byte
	// first is the line at which the document starts, and line the current one.
	first, line int
	// itemsAt is where in text the items start, or 0 outside them.
	itemsAt    int
	itemIndent int
	// The parsed batches were cut lines, taken out after line cutAfter of text.
	cutAfter, cut int
	hasAPIVersion bool
}

func readYAML(input io.Reader, out *collector) error {
	r := &yamlReader{out: out, first: 1}
	lines := bufio.NewReaderSize(input, chunkBytes)
	for midLine := false; ; {
		piece, err := lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return out.errorf(r.line+1, "%w", err)
		}
		if !midLine {
			r.line++
			if err := r.startLine(piece); err != nil {
				return err
			}
		}
		if r.text = append(r.text, piece...); len(r.text) > MaxObjectBytes {
			return out.errorf(r.line, "%w", errObjectTooLarge)
		}
		if errors.Is(err, io.EOF) {
			return r.endDocument()
		}
		midLine = err != nil
	}
}

// startLine acts on the boundary that a line marks, before the line joins the text.
func (r *yamlReader) startLine(line []byte) error {
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	if content = bytes.TrimSpace(content); len(content) == 0 || content[0] == '#' {
		return nil
	}
	isItem := content[0] == '-' && (len(content) == 1 || content[1] == ' ')
	if r.itemsAt > 0 && r.itemIndent < 0 {
		r.itemIndent = indent
	}
	if r.itemsAt > 0 && isItem && indent == r.itemIndent && len(r.text)-r.itemsAt > batchBytes {
		return r.endBatch()
	}
	if indent > 0 || isItem {
		return nil
	}
	r.itemsAt = 0
	// A second apiVersion starts the output of a second kubectl command.
	isAPIVersion := bytes.HasPrefix(line, []byte("apiVersion:"))
	if (isAPIVersion && r.hasAPIVersion) || (documentMarker.Match(line) && line[0] == '-' && !r.onlyDirectives()) {
		if err := r.endDocument(); err != nil {
			return err
		}
	}
	r.hasAPIVersion = r.hasAPIVersion || isAPIVersion
	if r.cut == 0 && itemsKey.Match(line) {
		r.itemsAt, r.itemIndent, r.cutAfter = len(r.text)+len(line), -1, r.line-r.first+1
	}
	return nil
}

func (r *yamlReader) onlyDirectives() bool {
	return bytes.HasPrefix(bytes.TrimSpace(r.text), []byte("%YAML")) && !bytes.Contains(r.text, []byte("---"))
}

// fileLine turns a line of text into a line of the file.
func (r *yamlReader) fileLine(line int) int {
	if line > r.cutAfter {
		line += r.cut
	}
	return r.first + line - 1
}

func (r *yamlReader) endBatch() error {
	err := r.parse(func(root *yaml.Node) error {
		_, _, err := r.emitItems(root)
		return err
	})
	r.cut += countLines(r.text[r.itemsAt:])
	r.text = r.text[:r.itemsAt]
	return err
}

func (r *yamlReader) endDocument() error {
	err := r.parse(func(root *yaml.Node) error {
		if root.ShortTag() == "!!null" {
			return r.out.tally(r.first)
		}
		rest, isList, err := r.emitItems(root)
		if err != nil {
			return err
		}
		return r.out.document(rest, r.fileLine(root.Line), isList)
	})
	*r = yamlReader{out: r.out, text: r.text[:0], first: r.line, line: r.line}
	return err
}

func (r *yamlReader) parse(each func(root *yaml.Node) error) error {
	decoder := yaml.NewDecoder(bytes.NewReader(r.text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return r.explain(err, 1)
		}
		if err := each(document.Content[0]); err != nil {
			return err
		}
	}
}

// explain puts the file's line into an error of the YAML library. line stands in if that names none.
func (r *yamlReader) explain(err error, line int) error {
	cause := err.Error()
	if match := yamlComplaint.FindStringSubmatch(cause); match != nil {
		named, _ := strconv.Atoi(match[1])
		line, cause = cmp.Or(named, line), match[2]
	}
	return r.out.errorf(r.fileLine(line), "bad YAML: %s", cause)
}

// emitItems hands on the items, if root is a list, and returns the rest of root as JSON.
func (r *yamlReader) emitItems(root *yaml.Node) (rest []byte, isList bool, err error) {
	convert := converter{r, maxExpansion*len(r.text) + chunkBytes}
	items, others := splitItems(root)
	if rest, err = convert.toJSON(others); err != nil || items == nil {
		return rest, false, err
	}
	if items.Kind != yaml.SequenceNode && items.ShortTag() != "!!null" {
		return nil, true, convert.errorf(items, "items is not a list")
	}
	if err := r.out.header(rest, r.fileLine(root.Line)); err != nil {
		return nil, true, err
	}
	for _, item := range items.Content {
		raw, err := convert.toJSON(item)
		if err == nil {
			err = r.out.item(raw, r.fileLine(item.Line))
		}
		if err != nil {
			return nil, true, err
		}
	}
	return rest, true, nil
}

// splitItems parts a list's items from its other fields. A bare sequence counts as a List.
func splitItems(root *yaml.Node) (items, others *yaml.Node) {
	if root.Kind == yaml.SequenceNode {
		word := func(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }
		return root, &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{word("kind"), word("List")}}
	}
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		if root.Content[i].Value == "items" {
			// The key stays, with no value, so that a second "items" is still seen to be one.
			items = root.Content[i+1]
			root.Content[i+1] = &yaml.Node{Kind: yaml.SequenceNode}
		}
	}
	return items, root
}
