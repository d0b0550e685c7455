package render

import "fmt"

// Excerpt is the start of a row's JSON, for a message.
func Excerpt(row []byte) string {
	start := fmt.Sprintf("%.200s", row)
	if len(start) < len(row) {
		return start + "…"
	}
	return start
}
