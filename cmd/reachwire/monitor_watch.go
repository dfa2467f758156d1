package main

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/ops/telemetry"
	"github.com/reachwire/reachwire/internal/ops/term"
)

// monitorWatch redraws the terminal for each sample.
type monitorWatch struct{ *app }

func (monitorWatch) Close() error { return nil }

func (w monitorWatch) Send(frame *telemetry.Frame) error {
	const homeAndClear, findingsShown = "\x1b[H\x1b[J", 8
	sample := frame.Sample
	if _, err := io.WriteString(w.stdout, homeAndClear); err != nil {
		return err
	}
	w.out.Answer(healthTone(sample.Report.Status), string(sample.Report.Status), sample.Report.Summary())
	w.out.Linef("%s %s", sample.Time.Format(time.TimeOnly), sample.Host.Name.Or(""))
	w.out.Blank()
	rows := make([][]term.Cell, len(sample.Ports))
	for i, port := range sample.Ports {
		rows[i] = monitorRow(port)
	}
	w.out.Table([]string{"PORT", "STATE", "Gb/s", "SEND Gb/s", "RECV Gb/s", "SEND pkt/s", "ERRORS/s"}, rows)
	for _, finding := range sample.Report.Findings[:min(sample.Report.Faults(), findingsShown)] {
		w.out.Blank()
		w.out.Paragraph(string(finding.Status)+" ", finding.Subject+": "+finding.Message)
	}
	return w.out.Err()
}

// monitorRow shows a dash for what has no rate: that is not zero.
func monitorRow(port health.PortFlows) []term.Cell {
	row := term.Row(port.Device+":"+strconv.Itoa(port.Port.Number), string(port.Port.State.Or("-")), "-", "-", "-", "-", "-")
	if row[1].Tone = term.Bad; row[1].Text == "active" {
		row[1].Tone = term.Good
	}
	if gbps, ok := port.Port.Rate.Get(); ok {
		row[2].Text = fmt.Sprint(gbps)
	}
	faults := 0.0
	for _, flow := range port.Flows {
		switch rate, ok := flow.Rate.Get(); {
		case !ok:
		case flow.Name == "port_xmit_data":
			row[3].Text = fmt.Sprintf("%.2f", rate*8/1e9)
		case flow.Name == "port_rcv_data":
			row[4].Text = fmt.Sprintf("%.2f", rate*8/1e9)
		case flow.Name == "port_xmit_packets", flow.Name == "sent_pkts":
			row[5].Text = fmt.Sprintf("%.0f", rate)
		case flow.Errors:
			faults += rate
			row[6].Text = fmt.Sprintf("%.1f", faults)
		}
	}
	if faults > 0 {
		row[6].Tone = term.Bad
	}
	return row
}
