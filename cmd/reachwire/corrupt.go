package main

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/fuzz"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/hexarg"
	"github.com/reachwire/reachwire/internal/ops/filekind"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/wireup/address"
)

func init() { register(newCorruptCommand) }

const maxRandomVariants = 1_000_000

// A corruptResult is one line of corrupt's JSON.
type corruptResult struct {
	Address    string          `json:"address"`
	Corruption fuzz.Corruption `json:"corruption"`
	Change     string          `json:"change"`
	Outcome    fuzz.Outcome    `json:"outcome"`
	Rule       fuzz.Rule       `json:"rule,omitzero"`
	Unusable   []int           `json:"unusable_entries,omitzero"`
	// File is set with --out, and the rest with --exec.
	File     string         `json:"file,omitzero"`
	Reaction *fuzz.Reaction `json:"reaction,omitzero"`
	Reason   string         `json:"reason,omitzero"`
	Breach   fuzz.Breach    `json:"breach,omitzero"`
}

func newCorruptResult(v fuzz.Variant) corruptResult {
	return corruptResult{
		Address: hex.EncodeToString(v.Address), Corruption: v.Corruption, Change: v.Change,
		Outcome: v.Outcome, Rule: v.Rule, Unusable: v.Unusable,
	}
}

type corruptCommand struct {
	*app
	worker, requireReason bool
	seed                  uint64
	random                int
	only, skip, local     []string
	unrouted              string
	folder                *outputFile
	program               predicateProgram
}

func newCorruptCommand(a *app) *cobra.Command {
	c := corruptCommand{app: a}
	command := &cobra.Command{
		Use:   "corrupt [--worker] HEX",
		Short: "Damage an address in named ways, and test a predicate on them",
		Long: `Print damaged variants of a healthy device or worker address. Each says what was
changed and what must follow:

  malformed     cannot be read, and must not be accepted
  refused       can be read, and must be refused
  harmless      means the same, and must be accepted
  undetectable  could be another sound port's; either verdict is right
  partial       a worker of which some entries must get no lane

HEX is the address in hex, @FILE, or - for a line of standard input.

--exec runs a shell command for each variant, with the bytes on its standard
input. Status 0 accepts, 1 or 2 refuses, and 3 is "cannot tell". Any other
status or a signal is a crash. What the command prints is its reason.

Corruptions:
  ` + corruptionList() + `

Exit status: 0 done, 1 the command of --exec breaks the contract, 2 bad input.`,
		Example: `  reachwire corrupt 162a000007040180
  reachwire corrupt 162a000007040180 --exec ./predicate
  reachwire corrupt --worker @peer.address --out corpus`,
		Args: wantArgs(1, 1),
		RunE: c.run,
	}
	flags := command.Flags()
	flags.BoolVar(&c.worker, "worker", false, "the address is a worker's")
	flags.Uint64Var(&c.seed, "seed", 0, "`NUMBER` that picks the random variants")
	flags.IntVar(&c.random, "random", 100, "add `N` random variants to the systematic ones")
	flags.StringSliceVar(&c.only, "only", nil, "make only this `LIST` of corruptions")
	flags.StringSliceVar(&c.skip, "skip", nil, "leave out this `LIST` of corruptions")
	mayBeEmpty(command, "skip")
	flags.StringArrayVar(&c.local, "local", nil, "address in `HEX` of a port of the judging side\n(default: like the peer, and a full member)")
	flags.StringVar(&c.unrouted, "unrouted", "", "`IP` to which the judging RoCE port has no route\n(default: 192.0.2.1 or 2001:db8::1)")
	c.folder = outputFlag(command, "out", "", filekind.Other, "write a corpus for libFuzzer or AFL to `DIR`")
	flags.StringVar(&c.program.command, "exec", "", "test the predicate that shell command `CMD` runs")
	flags.BoolVar(&c.program.hex, "hex", false, "give CMD a line of hex in place of the bytes")
	flags.DurationVar(&c.program.timeout, "timeout", 5*time.Second, "`TIME` after which CMD hangs")
	flags.BoolVar(&c.requireReason, "require-reason", false, "fail if CMD refuses and prints nothing")
	command.MarkFlagsMutuallyExclusive("out", "exec")
	return command
}

func corruptionList() string {
	const perLine = 6
	var lines []string
	for chunk := range slices.Chunk(fuzz.Corruptions(), perLine) {
		var names []string
		for _, corruption := range chunk {
			names = append(names, corruption.String())
		}
		lines = append(lines, strings.Join(names, ", "))
	}
	return strings.Join(lines, ",\n  ")
}

func (c *corruptCommand) run(command *cobra.Command, args []string) error {
	options, err := c.options(command)
	if err != nil {
		return usageError(command, err)
	}
	corrupter, err := c.open(args[0], options)
	if err != nil {
		return err
	}
	if _, ok := corrupter.At(0); !ok || (c.random == 0 && corrupter.Systematic() == 0) {
		return errors.New("none of the chosen corruptions applies to this address; change --only, --skip or --random")
	}
	withHealthy := func(yield func(fuzz.Variant) bool) {
		if yield(corrupter.Healthy()) {
			corrupter.Variants(c.random)(yield)
		}
	}
	switch {
	case c.program.command != "":
		return c.testProgram(command.Context(), withHealthy)
	case c.folder.path != "":
		return c.writeCorpus(withHealthy)
	}
	return c.list(corrupter.Variants(c.random))
}

func (c *corruptCommand) options(command *cobra.Command) (options fuzz.Options, err error) {
	if c.folder.path == "-" {
		return options, errors.New("--out takes the name of a folder")
	}
	for _, name := range []string{"hex", "timeout", "require-reason"} {
		if command.Flags().Changed(name) && c.program.command == "" {
			return options, fmt.Errorf("--%s needs --exec", name)
		}
	}
	if c.random < 0 || c.random > maxRandomVariants {
		return options, fmt.Errorf("--random %d is not from 0 to %d", c.random, maxRandomVariants)
	}
	if c.program.timeout <= 0 {
		return options, fmt.Errorf("--timeout %v is not above zero", c.program.timeout)
	}
	if c.unrouted != "" {
		if options.Unrouted, err = netip.ParseAddr(c.unrouted); err != nil {
			return options, fmt.Errorf("--unrouted %q is not an IP address", c.unrouted)
		}
	}
	for _, text := range c.local {
		var port ibaddr.Address
		packed, err := hexarg.Parse(strings.TrimPrefix(text, "device:"))
		if err == nil {
			port, err = ibaddr.Parse(packed)
		}
		if err != nil {
			return options, fmt.Errorf("--local: %w", err)
		}
		options.Local = append(options.Local, port)
	}
	options.Seed = c.seed
	options.Skip, err = c.skipped()
	return options, err
}

func (c *corruptCommand) skipped() (skip []fuzz.Corruption, err error) {
	if len(c.only) > 0 {
		skip = fuzz.Corruptions()
	}
	for i, name := range slices.Concat(c.only, c.skip) {
		corruption, err := fuzz.ParseCorruption(name)
		switch {
		case err != nil:
			return nil, err
		case i < len(c.only):
			skip = slices.DeleteFunc(skip, func(other fuzz.Corruption) bool { return other == corruption })
		default:
			skip = append(skip, corruption)
		}
	}
	return skip, nil
}

func (c *corruptCommand) open(arg string, options fuzz.Options) (*fuzz.Corrupter, error) {
	toBytes := hexarg.Parse
	if arg == "-" {
		lines, err := hexarg.Lines(c.stdin)
		if err == nil && len(lines) != 1 {
			err = fmt.Errorf("%s; give one address in hex on one line", words.Count(len(lines), "line"))
		}
		if err != nil {
			return nil, fmt.Errorf("standard input: %w", err)
		}
		arg, toBytes = lines[0].Text, hexarg.Decode
	}
	arg, isWorker := strings.CutPrefix(arg, "worker:")
	arg, isDevice := strings.CutPrefix(arg, "device:")
	packed, err := toBytes(arg)
	if err != nil {
		return nil, err
	}
	open := fuzz.Device
	if isWorker || (c.worker && !isDevice) {
		open = fuzz.Worker
	} else if whole, err := address.Parse(packed); err == nil && whole.Size == len(packed) && len(packed) > ibaddr.MaxSize {
		return nil, errors.New("these bytes are a worker address: add --worker")
	}
	corrupter, err := open(packed, options)
	if err != nil {
		return nil, err
	}
	if extra := len(packed) - len(corrupter.Healthy().Address); extra > 0 {
		c.warnf("left out %s after the end of the address", words.Count(extra, "byte"))
	}
	return corrupter, nil
}

func (c *corruptCommand) list(variants iter.Seq[fuzz.Variant]) error {
	if c.json {
		encoder := json.NewEncoder(c.stdout)
		for v := range variants {
			if err := encoder.Encode(newCorruptResult(v)); err != nil {
				return err
			}
		}
		return nil
	}
	total, counts := 0, map[fuzz.Outcome]int{}
	for v := range variants {
		total++
		counts[v.Outcome]++
	}
	var parts []string
	for _, outcome := range []fuzz.Outcome{fuzz.Malformed, fuzz.Refused, fuzz.Harmless, fuzz.Undetectable, fuzz.Partial} {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprint(counts[outcome], " ", outcome))
		}
	}
	c.out.Answer(term.Plain, words.Count(total, "variant"), strings.Join(parts, ", "))
	for v := range variants {
		c.out.Paragraph(fmt.Sprintf("%-13v", v.Outcome), fmt.Sprintf("%v: %s", v.Corruption, v.Change))
		c.out.Linef("%13s%s", "", hexOrNothing(v.Address))
		if c.out.Err() != nil {
			break
		}
	}
	return c.out.Err()
}

func hexOrNothing(packed []byte) string {
	if len(packed) == 0 {
		return "(no bytes)"
	}
	return hex.EncodeToString(packed)
}

func (c *corruptCommand) writeCorpus(variants iter.Seq[fuzz.Variant]) error {
	written := 0
	for v := range variants {
		result := newCorruptResult(v)
		var err error
		result.File, err = c.folder.writeInside(fmt.Sprintf("%05d-%v-%v", written, v.Corruption, v.Outcome), v.Address)
		if err == nil && c.json {
			err = json.NewEncoder(c.stdout).Encode(result)
		}
		if err != nil {
			return err
		}
		written++
	}
	if !c.json {
		c.out.Answer(term.Good, "written", fmt.Sprintf("the healthy address and %s, in %s", words.Count(written-1, "variant"), c.folder.path))
	}
	return nil
}
