package jsonvalue

import (
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// These tests compare each quick formatter with the standard library.

const samples = 50_000

func anySize(random *rand.Rand) int64 { return int64(random.Uint64()) >> random.IntN(64) }

func same(t *testing.T, got []byte, want string) {
	t.Helper()
	if string(got) != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestIntegers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range int64(samples) {
		for _, n := range []int64{i, i * 1e4, anySize(random), int64(math.Pow10(int(i%19))) - i/19%2} {
			same(t, AppendInt(nil, n), strconv.FormatInt(n, 10))
		}
	}
}

func TestDecimals(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range samples / 10 {
		n, scale := decimal128.FromI64(anySize(random)).Mul(decimal128.FromI64(anySize(random))), random.IntN(39)
		exact := new(big.Rat).SetFrac(n.BigInt(), decimal128.GetScaleMultiplier(scale).BigInt())
		same(t, AppendDecimal([]byte("x"), n, scale), "x"+exact.FloatString(scale))
	}
}

func TestFloatsAreShortestAndExact(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range samples {
		for _, f := range []float64{math.Float64frombits(random.Uint64()), float64(anySize(random)) / math.Pow10(random.IntN(7))} {
			text := string(AppendFloat(nil, f, 64))
			if math.IsNaN(f) || strings.Contains(text, "e") {
				continue // written by strconv
			}
			want := strconv.FormatFloat(f, 'f', -1, 64)
			if !strings.Contains(want, ".") {
				want += ".0"
			}
			same(t, []byte(text), want)
		}
	}
}

func TestTimestamps(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	first, last := time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro(), time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	for day := range int64(samples) {
		same(t, AppendDate(nil, day-30000), time.Unix((day-30000)*86400, 0).UTC().Format(time.DateOnly))
		micros, nanos := first+random.Int64N(last-first), anySize(random)
		same(t, AppendTimestamp(nil, micros), time.UnixMicro(micros).UTC().Format("2006-01-02T15:04:05.000000"))
		same(t, AppendTimestampNano(nil, nanos), time.Unix(0, nanos).UTC().Format("2006-01-02T15:04:05.000000000"))
	}
}

func TestEveryByteAtEveryPlaceInAString(t *testing.T) {
	for length := 1; length < 20; length++ {
		for at := range length + 2 {
			for c := range 256 {
				data := []byte(strings.Repeat("a", 40))
				data[at] = byte(c)
				checkQuoted(t, data, 1, 1+length)
			}
		}
	}
}

func FuzzString(f *testing.F) {
	f.Add("plain, then \"quoted\" and 日本語 \xe6\x97 \xed\xa0\x80 \U0001F600\x1f", 30)
	f.Fuzz(func(t *testing.T, text string, end int) {
		checkQuoted(t, []byte(text), 0, min(max(end, 0), len(text)))
		checkQuoted(t, []byte(text), 0, len(text))
	})
}

func checkQuoted(t *testing.T, data []byte, start, end int) {
	t.Helper()
	quoted := AppendQuoted(make([]byte, 0, 64), data, start, end)
	var got string
	if err := json.Unmarshal(quoted, &got); err != nil || !utf8.Valid(quoted) || got != string([]rune(string(data[start:end]))) {
		t.Fatalf("%q became %s (%v)", data[start:end], quoted, err)
	}
}

func FuzzChecker(f *testing.F) {
	const sample = `{"a":[1,-0.5e+3,true,false,null,{},[],{"b":"\u00e9\n\"é"}],"c":10}`
	for at := range len(sample) {
		f.Add(sample[:at])
		for _, other := range []string{"", ",", "}", "]", "0", "\x01", ":"} {
			f.Add(sample[:at] + other + sample[at+1:])
		}
	}
	f.Add(strings.Repeat("[", 70) + strings.Repeat("]", 70))
	f.Add(strings.Repeat("[", 70) + strings.Repeat("]", 6))
	f.Fuzz(func(t *testing.T, text string) {
		var checker Checker
		checker.Valid([]byte(sample))
		got, want := checker.Valid([]byte(text)), json.Valid([]byte(text))
		plain := !strings.ContainsAny(text, " \t\r\n") && strings.Count(text, "[")+strings.Count(text, "{") < 64
		if got && !want || plain && got != want {
			t.Fatalf("got %v of %q", got, text)
		}
	})
}
