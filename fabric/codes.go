package fabric

import "slices"

// A Code names a kind of finding. Codes are never renamed or reused.
type Code string

// An Entry is a code's page in the manual.
type Entry struct {
	Code Code `json:"code"`
	// Summary is one line that says what the code means.
	Summary string `json:"summary"`
	// Cause says how it comes about, and what it does to a job.
	Cause string `json:"cause"`
	// Fix is the usual remedy.
	Fix string `json:"fix"`
}

// A Chapter holds the codes that belong to one question.
type Chapter struct {
	Title   string
	Entries []Entry
}

// Manual returns every finding code.
func Manual() []Chapter {
	return []Chapter{
		{"Host pairs", slices.Concat(pairCodes, gpuCodes)},
		{"Logs", slices.Clone(logCodes)},
		{"Fleets", slices.Clone(fleetCodes)},
		{"Health", slices.Clone(healthCodes)},
		{"Topology", slices.Clone(topologyCodes)},
		{"GKE", slices.Clone(gkeCodes)},
	}
}

// Entry returns the code's page in the manual, if it has one.
func (c Code) Entry() (Entry, bool) {
	for _, chapter := range Manual() {
		if i := slices.IndexFunc(chapter.Entries, func(e Entry) bool { return e.Code == c }); i >= 0 {
			return chapter.Entries[i], true
		}
	}
	return Entry{}, false
}
