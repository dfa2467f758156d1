package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/internal/hexarg"
	"github.com/reachwire/reachwire/wireup/address"
)

func init() { register(newDecodeCommand) }

// A decodeResult is one line of decode's JSON: a device address, a worker address or an error.
type decodeResult struct {
	Input string `json:"input"`
	*decodedDevice
	*decodedWorker
	// TrailingBytes counts the bytes after the address, which UCX ignores.
	TrailingBytes int    `json:"trailing_bytes,omitzero"`
	Error         string `json:"error,omitzero"`
}

var decodeContexts = map[string]address.Context{
	"worker": address.Worker, "wireup": address.Wireup,
	"cm": address.ConnectionManager, "cm-one-device": address.ConnectionManagerOneDevice,
}

type decoder struct {
	*app
	worker bool
	format address.Format
	// printed and failed count inputs.
	printed, failed int
}

func newDecodeCommand(a *app) *cobra.Command {
	d := decoder{app: a}
	var context, unified string
	command := &cobra.Command{
		Use:   "decode [--worker] HEX... | -",
		Short: "Show what is in a packed device or worker address",
		Long: `Show what is in UCX's packed addresses: the address of an InfiniBand or RoCE
port, or with --worker that of a whole UCP worker.

Each argument is one address in hex. 0x, colons and spaces are allowed. @FILE
reads one address from a file, in hex or as raw bytes, and - reads an address
from each line of standard input. -v shows where each field lies.

An address written with UCX_UNIFIED_MODE=y can be read only beside the resources
of an alike host. Name one with --unified; -e, --features and --ucx then say how
UCX runs on it.

Exit status: 0 all were read, 2 some were not.`,
		Example: `  reachwire decode 162a000007040180
  reachwire decode --worker @peer.address`,
		Args: wantArgs(1, -1),
	}
	flags := addUCXFlags(command)
	for _, unused := range []string{"gda-policy", "peer-errors"} {
		command.Flags().Lookup(unused).Hidden = true
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if unified != "" {
			if err := d.readAsUnified(unified, flags); err != nil {
				return err
			}
		}
		var known bool
		if d.format.Context, known = decodeContexts[context]; !known {
			return usageError(command, fmt.Errorf("--context %q is not worker, wireup, cm or cm-one-device", context))
		}
		d.worker = d.worker || unified != "" || command.Flags().Changed("context")
		return d.run(args)
	}
	command.Flags().StringVar(&unified, "unified", "", "read addresses of UCX_UNIFIED_MODE=y, as `HOST` would")
	command.Flags().BoolVar(&d.worker, "worker", false, "read worker addresses")
	command.Flags().StringVar(&context, "context", "worker", "where a worker address was found: worker,\nwireup, cm or cm-one-device")
	return command
}

// readAsUnified takes from a host's own resources what such addresses leave out.
func (d *decoder) readAsUnified(arg string, flags *ucxFlags) error {
	options, err := flags.options()
	if err != nil {
		return err
	}
	options.Env["UCX_UNIFIED_MODE"] = "y"
	side, err := d.openLanesSide(arg, arg, options)
	if err = cmp.Or(err, side.failure); err != nil {
		return err
	}
	d.format = side.worker.AddressFormat()
	return nil
}

func (d *decoder) run(args []string) error {
	for i, arg := range args {
		if arg != "-" {
			if err := d.decode(fmt.Sprintf("argument %d", i+1), arg, hexarg.Parse); err != nil {
				return err
			}
			continue
		}
		lines, err := hexarg.Lines(d.stdin)
		if err == nil && len(lines) == 0 {
			err = errors.New("no addresses; give one in hex on each line")
		}
		if err != nil {
			return fmt.Errorf("standard input: %w", err)
		}
		for _, line := range lines {
			if err := d.decode(fmt.Sprintf("standard input, line %d", line.Number), line.Text, hexarg.Decode); err != nil {
				return err
			}
		}
	}
	if d.failed > 0 {
		return exitBadInput
	}
	return nil
}

// decode reports one input. Its error is one of writing.
func (d *decoder) decode(place, text string, toBytes func(string) ([]byte, error)) error {
	result := decodeResult{Input: text}
	text, isWorker := strings.CutPrefix(text, "worker:")
	text, isDevice := strings.CutPrefix(text, "device:")
	packed, err := toBytes(text)
	switch {
	case err != nil:
	case isWorker || (d.worker && !isDevice):
		err = result.readWorker(packed, d.format)
	default:
		err = result.readDevice(packed)
	}
	if err != nil {
		d.failed++
		result.Error = err.Error()
		d.warnf("%s: %v", place, err)
	}
	if d.json {
		return json.NewEncoder(d.stdout).Encode(result)
	}
	if err == nil {
		d.print(&result, packed)
	}
	return d.out.Err()
}

func (d *decoder) print(result *decodeResult, packed []byte) {
	if d.printed++; d.printed > 1 {
		d.out.Blank()
	}
	if result.decodedWorker != nil {
		d.printWorker(result.decodedWorker, packed)
	} else {
		d.printDevice(result.decodedDevice, packed)
	}
	if result.TrailingBytes == 0 {
		return
	}
	note := fmt.Sprintf("UCX ignores what follows the address: %d more bytes.", result.TrailingBytes)
	if whole, err := address.Parse(packed); result.decodedDevice != nil && err == nil && whole.Size == len(packed) {
		note += " Together they read as a worker address: try --worker."
	}
	d.out.Paragraph("  note: ", note)
}
