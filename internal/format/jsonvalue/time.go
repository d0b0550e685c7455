package jsonvalue

// Dates and times take the forms of Iceberg's JSON single-value serialisation. Their
// fractions have a fixed width, so the text of the years 0 to 9999 sorts as time does.

const microsPerDay = 86400 * 1e6

// floorDiv divides toward minus infinity, so that times before 1970 count forward too.
func floorDiv(n, by int64) (quotient int64, rest uint64) {
	quotient, remainder := n/by, n%by
	if remainder < 0 {
		quotient, remainder = quotient-1, remainder+by
	}
	return quotient, uint64(remainder)
}

// civil turns days since 1970 into a Gregorian date. It counts 400-year eras of years
// that start in March, which puts each leap day last.
func civil(days int64) (year int64, month, day uint64) {
	const daysPerEra, marchOfYearZero = 146097, -719468
	era, dayOfEra := floorDiv(days-marchOfYearZero, daysPerEra)
	yearOfEra := (dayOfEra - dayOfEra/1460 + dayOfEra/36524 - dayOfEra/(daysPerEra-1)) / 365
	dayOfYear := dayOfEra - (365*yearOfEra + yearOfEra/4 - yearOfEra/100)
	sinceMarch := (5*dayOfYear + 2) / 153
	year, month, day = era*400+int64(yearOfEra), sinceMarch+3, dayOfYear-(153*sinceMarch+2)/5+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// From 1901 to 2099, the calendar repeats every four years.
const cycleDays, firstCycleYear, firstCycleDay, cycles = 4*365 + 1, 1901, -25202, 49

// cycle has the text -01-31 of each day of a cycle, and above that its year in the cycle.
var cycle = func() (all [cycleDays]uint64) {
	for i := range all {
		year, month, day := civil(firstCycleDay + int64(i))
		digits := uint64(fourDigits[month*100+day]) | asciiZeros
		all[i] = '-' | digits&0xffff<<8 | '-'<<24 | digits>>16&0xffff<<32 | uint64(year-firstCycleYear)<<56
	}
	return all
}()

// NearDate is the texts 2026 and -01-31 of some days since 1970, as ShortUint has them. It reports false of a distant day.
func NearDate(days int64) (year, rest uint64, near bool) {
	since := uint64(days - firstCycleDay)
	if since >= cycles*cycleDays {
		return 0, 0, false
	}
	rest = cycle[since%cycleDays]
	return uint64(fourDigits[firstCycleYear+since/cycleDays*4+rest>>56] | asciiZeros>>32), rest, true
}

// AppendDate appends days since 1970 as 2026-01-31, without quotes.
func AppendDate(dst []byte, days int64) []byte {
	year, rest, near := NearDate(days)
	if !near {
		return appendDistantDate(dst, days)
	}
	return appendWord(appendWord(dst, year, 4), rest, 6)
}

func appendDistantDate(dst []byte, days int64) []byte {
	signedYear, month, day := civil(days)
	year := uint64(max(signedYear, -signedYear))
	// ISO 8601 gives a sign to the years that four digits can't hold.
	if signedYear < 0 {
		dst = append(dst, '-')
	} else if year > 9999 {
		dst = append(dst, '+')
	}
	if year > 9999 {
		dst = appendUint(dst, year/1e4)
	}
	digits := eightDigits(year%1e4*1e4+month*100+day) | asciiZeros
	dst = appendWord(dst, digits&0xffffffff|'-'<<32|digits>>32&0xffff<<40|'-'<<56, 8)
	return append(dst, byte(digits>>48), byte(digits>>56))
}

func appendClock(dst []byte, micros uint64) []byte {
	seconds := micros / 1e6
	// The zero digit between each pair becomes a colon.
	const colons = (':'-'0')<<16 | (':'-'0')<<40
	clock := eightDigits(seconds/3600*1e6+seconds/60%60*1e3+seconds%60) | asciiZeros | colons
	fraction := (eightDigits(micros%1e6)|asciiZeros)>>16<<8 | '.'
	return appendWord(appendWord(dst, clock, 8), fraction, 7)
}

// AppendTime appends a time of day as 12:00:00.000000, without quotes.
func AppendTime(dst []byte, micros int64) []byte {
	_, ofDay := floorDiv(micros, microsPerDay)
	return appendClock(dst, ofDay)
}

// AppendTimestamp appends a date and a time, without quotes or zone.
func AppendTimestamp(dst []byte, micros int64) []byte {
	days, ofDay := floorDiv(micros, microsPerDay)
	return appendClock(append(AppendDate(dst, days), 'T'), ofDay)
}

// AppendTimestampNano is AppendTimestamp with nine digits after the point.
func AppendTimestampNano(dst []byte, nanos int64) []byte {
	micros, rest := floorDiv(nanos, 1e3)
	return appendPadded(AppendTimestamp(dst, micros), rest, 3)
}

// AppendZone appends the offset of UTC if zoned is set.
func AppendZone(dst []byte, zoned bool) []byte {
	if zoned {
		return append(dst, "+00:00"...)
	}
	return dst
}
