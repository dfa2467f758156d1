// Package page writes a fleet's report as one HTML page.
//
// Users' text reaches the page as JSON only, and the script puts it in text nodes.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"sync"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/reach"
)

// A Page holds all that the page shows.
type Page struct {
	Verdict         reach.Answer
	Summary, Sample string
	Exclude         Hosts
	// Copies hold Exclude in the forms that the page offers for the clipboard.
	Copies   []Copy
	Findings []Finding
	Groups   []Group
	Rails    []Rail
	// Mapped holds the places of the groups in the heat map. Cells has a row and a column for each, and nil for no pair.
	Mapped []int
	Cells  [][]*Cell
}

// Hosts holds some names, and their hostlist.
type Hosts struct {
	Names []string
	List  string
}

// A Copy is a button, and the text that it copies.
type Copy struct{ Label, Text string }

// A Finding is one with its hosts.
type Finding struct {
	fabric.Finding
	Hosts []string
}

// A Group is a row and a column of the heat map.
type Group struct {
	Hosts Hosts
	// Excluded counts those of them that a job should leave out.
	Excluded int
	Findings []int
}

// A Rail is the like-named port of all hosts.
type Rail struct {
	Port, Usual string
	Alike       int
	Odd         []RailState
}

// A RailState is a way in which some hosts' port is not the usual one.
type RailState struct {
	State string
	Hosts Hosts
}

// A Cell explains the verdict on two groups.
type Cell struct {
	Verdict reach.Answer
	// Findings are places in Page.Findings, in the order to read them.
	Findings []int
	// Summary and Causes are those of one pair.
	Summary string
	Causes  []fabric.Finding
}

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string

	layout = sync.OnceValue(func() *template.Template { return template.Must(template.New("page").Parse(markup)) })
)

// Write writes the page. Its policy lets no other script run, and nothing be fetched.
func (p *Page) Write(w io.Writer) error {
	digest := sha256.Sum256([]byte(script))
	return layout().Execute(w, struct {
		*Page
		Style  template.CSS
		Script template.JS
		Digest string
	}{p, template.CSS(style), template.JS(script), base64.StdEncoding.EncodeToString(digest[:])})
}
