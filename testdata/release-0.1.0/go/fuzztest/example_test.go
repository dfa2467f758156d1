package fuzztest_test

import (
	"fmt"

	"github.com/reachwire/reachwire/fuzz"
	"github.com/reachwire/reachwire/fuzz/fuzztest"
	"github.com/reachwire/reachwire/ibaddr"
)

func ExampleRun() {
	corrupter, err := fuzz.Device([]byte{0x00, 42, 0}, fuzz.Options{})
	if err != nil {
		panic(err)
	}
	report := fuzztest.Run(corrupter, func(address []byte) fuzz.Reply {
		if peer, err := ibaddr.Parse(address); err != nil || peer.LinkLayer() != ibaddr.InfiniBand {
			return fuzz.Reply{Reaction: fuzz.Refuse, Reason: "no InfiniBand port"}
		}
		return fuzz.Reply{Reaction: fuzz.Accept}
	})
	fmt.Printf("%v\n", report.Missed())
	// Output: [subnet P_Key]
}
