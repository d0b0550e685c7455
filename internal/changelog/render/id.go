package render

import (
	"crypto/sha256"
	"encoding/hex"
	"unicode/utf8"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/jsonvalue"
)

// maxID is the longest id that OpenSearch takes, in bytes.
const maxID = 512

// AppendID appends the id of row i as a JSON string. Different keys get different ids:
//
//	a|b      the key's values as text, joined
//	\| \\    a bar or a backslash in a value
//	\xff     a byte of a string that is not UTF-8
//	\N       a null
//	\E       the id that would be empty
//	\H…      the SHA-256, in hex, of an id that would pass 512 bytes
func (r *Rows) AppendID(dst []byte, i int) []byte {
	dst = append(append(dst, '"'), r.idPrefix...)
	start, plain := len(dst), true
	for k := range r.key {
		if k > 0 {
			dst = append(dst, '|')
		}
		switch v := &r.key[k]; {
		case v.isNull(i):
			dst, plain = append(dst, `\N`...), false
		case v.kind == kindString:
			text := v.bytes[v.offsets[i]:v.offsets[i+1]]
			if isPlainID(text) {
				dst = append(dst, text...)
			} else {
				dst, plain = appendIDString(dst, text), false
			}
		case v.kind == kindLong: // the commonest kinds skip a call
			dst = jsonvalue.AppendInt(dst, v.int64s[i])
		case v.kind == kindInt:
			dst = jsonvalue.AppendInt(dst, int64(v.int32s[i]))
		default:
			dst = v.appendText(dst, i)
		}
	}
	switch id := dst[start:]; {
	case len(id) == 0:
		dst = append(dst, `\\E`...)
	case len(id) > maxID:
		sum := sha256.Sum256(id)
		dst = hex.AppendEncode(append(dst[:start], `\\H`...), sum[:])
	case !plain:
		// The JSON form is built behind the id and moved over it.
		dst = append(dst[:start], jsonvalue.AppendEscaped(dst, id)[len(dst):]...)
	}
	return append(dst, '"')
}

// ID is the id of a key whose values have these texts, with nil for a null. It is not quoted.
func ID(texts [][]byte) string {
	var id []byte
	for i, text := range texts {
		if i > 0 {
			id = append(id, '|')
		}
		if text == nil {
			id = append(id, `\N`...)
		}
		id = appendIDString(id, text)
	}
	switch {
	case len(id) == 0:
		return `\E`
	case len(id) > maxID:
		sum := sha256.Sum256(id)
		return `\H` + hex.EncodeToString(sum[:])
	default:
		return string(id)
	}
}

// isPlainID reports whether text is the same in an id and in JSON.
func isPlainID(text []byte) bool {
	for _, c := range text {
		if c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' || c == '|' {
			return false
		}
	}
	return true
}

func appendIDString(dst, text []byte) []byte {
	for len(text) > 0 {
		_, size := utf8.DecodeRune(text)
		switch c := text[0]; {
		case c == '|', c == '\\':
			dst = append(dst, '\\', c)
		case c >= utf8.RuneSelf && size == 1:
			dst = hex.AppendEncode(append(dst, '\\', 'x'), text[:1])
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}
