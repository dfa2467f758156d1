package host

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"unsafe"
)

// specialPlans holds the types that have fewer values than their kind, or other spellings.
var specialPlans = map[reflect.Type]plan{
	reflect.TypeFor[PortState](): enumPlan(PortDown, PortInit, PortArmed, PortActive, PortActiveDefer),
	reflect.TypeFor[PhysState](): enumPlan(PhysSleep, PhysPolling, PhysDisabled, PhysTraining, PhysLinkUp, PhysErrorRecovery, PhysTest),
	reflect.TypeFor[LinkSpeed](): enumPlan(SDR, DDR, QDR, FDR10, FDR, EDR, HDR, NDR, XDR),
	reflect.TypeFor[Coverage]():  enumPlan(AllTables, MainTable, SomeRoutes),
	reflect.TypeFor[Table]():     stringPlan("main"),
	reflect.TypeFor[RouteType](): stringPlan("unicast"),
	reflect.TypeFor[netip.Prefix](): textPlan(func(_ *scanner, text []byte, into unsafe.Pointer) error {
		prefix, err := netip.ParsePrefix(borrowed(text))
		if err != nil {
			return fmt.Errorf("%.60q is not an address with a prefix length, such as 10.0.0.1/24", text)
		}
		*(*netip.Prefix)(into) = prefix
		return nil
	}),
	reflect.TypeFor[netip.Addr](): textPlan(func(s *scanner, text []byte, into unsafe.Pointer) error {
		// A run of routes has one gateway.
		if string(text) != string(s.addressText) {
			var address netip.Addr
			if err := address.UnmarshalText(text); err != nil {
				return err
			}
			s.address, s.addressText = address, append(s.addressText[:0], text...)
		}
		*(*netip.Addr)(into) = s.address
		return nil
	}),
}

// borrowed is text as a string, for a function that does not keep it.
func borrowed(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

func scalarPlan(t reflect.Type) plan {
	if special, ok := specialPlans[t]; ok {
		return special
	}
	if own := unmarshalerPlan(t); own != nil {
		return own
	}
	switch t.Kind() {
	case reflect.String:
		return stringPlan("")
	case reflect.Bool:
		return decodeBool
	case reflect.Float64:
		return decodeFloat
	case reflect.Int:
		return integerPlan[int](math.MinInt, math.MaxInt)
	case reflect.Int64:
		return integerPlan[int64](math.MinInt64, math.MaxInt64)
	case reflect.Uint8:
		return integerPlan[uint8](0, math.MaxUint8)
	case reflect.Uint16:
		return integerPlan[uint16](0, math.MaxUint16)
	case reflect.Uint32:
		return integerPlan[uint32](0, math.MaxUint32)
	case reflect.Uint64:
		return integerPlan[uint64](0, math.MaxUint64)
	}
	panic("host: snapshots cannot hold a " + t.String())
}

func textPlan(parse func(s *scanner, text []byte, into unsafe.Pointer) error) plan {
	return func(s *scanner, into unsafe.Pointer) error {
		s.peek()
		start := s.pos
		text, err := s.text()
		if err != nil {
			return err
		}
		if err := parse(s, text, into); err != nil {
			return s.failAt(start, err.Error())
		}
		return nil
	}
}

// stringPlan reads any string, and zero as the empty one.
func stringPlan(zero string) plan {
	return func(s *scanner, into unsafe.Pointer) error {
		text, err := s.text()
		if string(text) != zero {
			*(*string)(into) = s.intern(text)
		}
		return err
	}
}

func enumPlan[T ~string](values ...T) plan {
	return textPlan(func(_ *scanner, text []byte, into unsafe.Pointer) error {
		for _, value := range values {
			if len(value) == len(text) && strings.EqualFold(string(value), string(text)) {
				*(*T)(into) = value
				return nil
			}
		}
		return fmt.Errorf("%.40q is not one of %v", text, values)
	})
}

func decodeBool(s *scanner, into unsafe.Pointer) error {
	if s.takeWord("true") {
		*(*bool)(into) = true
	} else if !s.takeWord("false") {
		return s.expected("true or false")
	}
	return nil
}

func decodeFloat(s *scanner, into unsafe.Pointer) error {
	number, err := s.number()
	if err != nil {
		return err
	}
	*(*float64)(into), err = strconv.ParseFloat(string(number), 64)
	if errors.Is(err, strconv.ErrRange) {
		return s.failAt(s.pos-len(number), fmt.Sprintf("%.40s is too large", number))
	}
	return err
}

func integerPlan[T int | int64 | uint8 | uint16 | uint32 | uint64](least, most T) plan {
	return func(s *scanner, into unsafe.Pointer) error {
		number, err := s.number()
		if err != nil {
			return err
		}
		// Some JSON writers have only floats.
		digits := bytes.TrimSuffix(number, []byte(".0"))
		if digits[0] == '-' {
			if n, err := strconv.ParseInt(string(digits), 10, 64); err == nil && n >= int64(least) {
				*(*T)(into) = T(n)
				return nil
			}
		} else if n, err := strconv.ParseUint(string(digits), 10, 64); err == nil && n <= uint64(most) {
			*(*T)(into) = T(n)
			return nil
		}
		return s.failAt(s.pos-len(number), fmt.Sprintf("%.40s is not a whole number from %d to %d", number, least, most))
	}
}
