package filter

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

type literalKind uint8

const (
	literalString literalKind = iota
	literalNumber
	literalBoolean
	literalNaN
	literalDate
	literalTime
	literalTimestamp
	literalUUID
	literalHex
)

var typedLiterals = map[string]literalKind{
	"DATE": literalDate, "TIME": literalTime, "TIMESTAMP": literalTimestamp, "TIMESTAMPTZ": literalTimestamp,
	"UUID": literalUUID, "DECIMAL": literalNumber, "X": literalHex,
}

type literal struct {
	kind literalKind
	text string
	// source is the literal as it was written. It is empty for the TRUE that a bare column implies.
	source string
}

// canBe reports whether l has the given type, or is a string, which takes its column's type.
func (l literal) canBe(kind literalKind) bool { return l.kind == kind || l.kind == literalString }

// as converts l to a value of type t, exactly. If it can't, want says what t takes.
func (l literal) as(t iceberg.Type) (v value, want string, ok bool) {
	switch t := t.(type) {
	case iceberg.BooleanType:
		return boolValue(l.text == "true"), "TRUE or FALSE", l.kind == literalBoolean
	case iceberg.Int32Type, iceberg.Int64Type:
		v, ok = l.decimal(0)
		return v, "a whole number that fits a long", ok && v.isInt64()
	case iceberg.DecimalType:
		v, ok = l.decimal(t.Scale())
		return v, fmt.Sprintf("a number of at most 38 digits, with at most %d after the point", t.Scale()), ok
	case iceberg.Float32Type:
		return l.float(32)
	case iceberg.Float64Type:
		return l.float(64)
	case iceberg.StringType:
		return value{bytes: []byte(l.text)}, "text in single quotes", l.kind == literalString
	case iceberg.UUIDType:
		id, err := uuid.Parse(l.text)
		return value{bytes: id[:]}, "a UUID, such as 'f79c3e09-677c-4bbd-a479-3f349cb785e7'", err == nil && l.canBe(literalUUID)
	case iceberg.BinaryType, iceberg.FixedType:
		raw, err := hex.DecodeString(l.text)
		return value{bytes: raw}, "bytes in hex, such as X'00ff'", err == nil && l.kind == literalHex
	case iceberg.DateType:
		day, err := time.Parse(time.DateOnly, l.text)
		return intValue(day.Unix() / secondsPerDay), "a date, such as '2024-01-31'", err == nil && l.canBe(literalDate)
	case iceberg.TimeType:
		v, ok = parseInstant("1970-01-01T"+l.text, time.Microsecond, false)
		return v, "a time to the microsecond at most, such as '13:45:00'", ok && l.canBe(literalTime)
	case iceberg.TimestampType, iceberg.TimestampNsType:
		v, ok = parseInstant(l.text, tick(t), false)
		return v, "a timestamp with no zone and no more digits than the type keeps, such as '2024-01-31 13:45:00'",
			ok && (l.canBe(literalTimestamp) || l.kind == literalDate)
	case iceberg.TimestampTzType, iceberg.TimestampTzNsType:
		v, ok = parseInstant(l.text, tick(t), true)
		return v, "a timestamp with no more digits than the type keeps, such as '2024-01-31T13:45:00Z'",
			ok && (l.canBe(literalTimestamp) || l.kind == literalDate)
	default:
		return v, "", false
	}
}

// number bounds the digits, since big.Rat would work out any power of ten.
// It is compiled on demand: its counted repeats would slow every start.
var number = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[-+]?(\d{1,400}\.?\d{0,400}|\.\d{1,400})([eE][-+]?\d{1,3})?$`)
})

func (l literal) decimal(scale int) (value, bool) {
	if l.kind != literalNumber || !number().MatchString(l.text) {
		return value{}, false
	}
	exact, ok := new(big.Rat).SetString(l.text)
	if !ok {
		return value{}, false
	}
	exact.Mul(exact, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)))
	if !exact.IsInt() || exact.Num().CmpAbs(decimal128.GetMaxValue(decimal128.MaxPrecision).BigInt()) > 0 {
		return value{}, false
	}
	return value{number: decimal128.FromBigInt(exact.Num())}, true
}

// float rounds to the column's width, so that a float written as 0.1 equals 0.1.
func (l literal) float(bits int) (v value, want string, ok bool) {
	f, err := strconv.ParseFloat(l.text, bits)
	finite := l.kind == literalNumber && number().MatchString(l.text)
	named := l.canBe(literalNaN) && (l.text == "NaN" || strings.TrimPrefix(l.text, "-") == "Infinity")
	return intValue(floatKey(f)), "a number in its range, 'NaN', 'Infinity' or '-Infinity'", err == nil && (finite || named)
}

const secondsPerDay = 86400

// tick is the unit of a date or timestamp type.
func tick(t iceberg.Type) time.Duration {
	switch t.(type) {
	case iceberg.DateType:
		return secondsPerDay * time.Second
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return time.Nanosecond
	default:
		return time.Microsecond
	}
}

var instant = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)? ?(Z|UTC|[-+]\d\d:\d\d)?)?$`)

// parseInstant takes a timestamp with no zone for UTC, whatever the machine's zone is.
func parseInstant(text string, unit time.Duration, zoned bool) (value, bool) {
	parts := instant.FindStringSubmatch(text)
	if parts == nil || parts[4] != "" && !zoned {
		return value{}, false
	}
	for i, absent := range map[int]string{2: "00:00", 3: ":00", 4: "Z"} {
		if parts[i] == "" || parts[i] == "UTC" {
			parts[i] = absent
		}
	}
	at, err := time.Parse(time.RFC3339Nano, parts[1]+"T"+strings.Join(parts[2:], ""))
	v := ticksAt(at, unit)
	return v, err == nil && at.Nanosecond()%int(unit) == 0 && v.isInt64()
}

// ticksAt counts the units from 1970 to at. For days, at is a midnight.
func ticksAt(at time.Time, unit time.Duration) value {
	if unit > time.Second {
		return intValue(at.Unix() / int64(unit/time.Second))
	}
	whole := decimal128.FromI64(at.Unix()).Mul(decimal128.FromI64(int64(time.Second / unit)))
	return value{number: whole}.plus(int64(at.Nanosecond()) / int64(unit))
}
