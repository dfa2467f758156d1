package source

import (
	"io"

	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/read/paste"
)

// readOutputs submits each host of a text with the tools' output of several.
func (p *pipeline) readOutputs(source string, content io.Reader) {
	text, err := io.ReadAll(io.LimitReader(content, paste.MaxSize+1))
	if err != nil {
		p.fail(source, 0, withoutPath(err))
		return
	}
	parts, err := paste.ParseMany(text)
	if err != nil {
		p.fail(source, 0, err)
		return
	}
	for part := range parts {
		if p.ctx.Err() != nil {
			return
		}
		entry := newEntry(source, part.Line, part.Name, part.Host, part.Err)
		for _, line := range part.Ignored {
			entry.Ignored = append(entry.Ignored, capture.Ignored{Line: line.Number, Text: line.Text})
		}
		for _, c := range part.Conflicts {
			entry.Conflicts = append(entry.Conflicts, c.In(""))
		}
		p.submit(0, func() []Entry { return []Entry{entry} })
	}
}
