package render

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strconv"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/jsonvalue"
)

// Unquote returns the text of a JSON string that this package wrote.
func Unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // it is valid
	return []byte(text)
}

// appendText appends a value that is not null as the inside of a JSON string. It is
// the form of casts, map keys, ids and the types that JSON lacks.
func (v *vector) appendText(dst []byte, i int) []byte {
	switch v.kind {
	case kindBoolean:
		return strconv.AppendBool(dst, bit(v.bytes, v.bitOffset+i))
	case kindInt:
		return jsonvalue.AppendInt(dst, int64(v.int32s[i]))
	case kindLong:
		return jsonvalue.AppendInt(dst, v.int64s[i])
	case kindFloat:
		return jsonvalue.AppendFloat(dst, float64(v.float32s[i]), 32)
	case kindDouble:
		return jsonvalue.AppendFloat(dst, v.float64s[i], 64)
	case kindDecimal:
		return jsonvalue.AppendDecimal(dst, v.decimals[i], v.scale)
	case kindDate:
		return jsonvalue.AppendDate(dst, int64(v.int32s[i]))
	case kindTime:
		return jsonvalue.AppendTime(dst, v.int64s[i])
	case kindTimestamp:
		return jsonvalue.AppendZone(jsonvalue.AppendTimestamp(dst, v.int64s[i]), v.zoned)
	case kindTimestampNano:
		return jsonvalue.AppendZone(jsonvalue.AppendTimestampNano(dst, v.int64s[i]), v.zoned)
	case kindInstant:
		return append(jsonvalue.AppendTimestamp(dst, v.int64s[i]), 'Z')
	case kindInstantNano:
		return append(jsonvalue.AppendTimestampNano(dst, v.int64s[i]), 'Z')
	case kindString, kindVariant:
		return jsonvalue.AppendEscaped(dst, v.bytes[v.offsets[i]:v.offsets[i+1]])
	case kindBinary:
		return base64.StdEncoding.AppendEncode(dst, v.bytes[v.offsets[i]:v.offsets[i+1]])
	case kindFixed:
		return base64.StdEncoding.AppendEncode(dst, v.bytes[i*v.width:][:v.width])
	case kindUUID:
		return jsonvalue.AppendUUID(dst, v.bytes[i*v.width:][:v.width])
	case kindStruct:
		return v.appendStructText(dst, i)
	case kindList:
		return append(v.appendEntriesText(append(dst, '['), i), ']')
	case kindMap:
		return append(v.appendEntriesText(append(dst, '{'), i), '}')
	default:
		return append(dst, "null"...)
	}
}

func (v *vector) appendNullableText(dst []byte, i int) []byte {
	if v.isNull(i) {
		return append(dst, "null"...)
	}
	return v.appendText(dst, i)
}

func (v *vector) appendStructText(dst []byte, i int) []byte {
	dst = append(dst, '{')
	for m := range v.children {
		if m > 0 {
			dst = append(dst, ", "...)
		}
		dst = v.children[m].appendNullableText(dst, i)
	}
	return append(dst, '}')
}

func (v *vector) appendEntriesText(dst []byte, i int) []byte {
	start, end := int(v.offsets[i]), int(v.offsets[i+1])
	for j := start; j < end; j++ {
		if j > start {
			dst = append(dst, ", "...)
		}
		dst = v.children[0].appendNullableText(dst, j)
		if v.kind == kindMap {
			dst = v.children[1].appendNullableText(append(dst, " -> "...), j)
		}
	}
	return dst
}
