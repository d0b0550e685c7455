package metafile

import (
	"bytes"
	"encoding/json"
	"slices"
)

// object is a JSON object whose members keep their order and their text.
type object []member

type member struct {
	key   string
	value []byte
}

// parseObject returns nil for anything but an object.
func parseObject(text []byte) object { return decodeObject(text, nil) }

// decodeObject is parseObject, but decodes the members that have a target, and leaves those out.
func decodeObject(text []byte, targets map[string]any) object {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return nil
	}
	members := object{}
	for decoder.More() {
		token, err := decoder.Token()
		key, isKey := token.(string)
		var value json.RawMessage
		target, decoded := targets[key]
		if !decoded {
			target = &value
		}
		if err != nil || !isKey || decoder.Decode(target) != nil {
			return nil
		}
		if !decoded {
			members = append(members, member{key, value})
		}
	}
	if _, err := decoder.Token(); err != nil || len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return nil
	}
	return members
}

// get returns nil for a missing member.
func (o object) get(key string) []byte {
	for _, m := range slices.Backward(o) {
		if m.key == key {
			return m.value
		}
	}
	return nil
}

func (o object) byKey() map[string][]byte {
	values := make(map[string][]byte, len(o))
	for _, m := range o {
		values[m.key] = m.value
	}
	return values
}

// with replaces the value of a member, if the object has it.
func (o object) with(key string, value []byte) object {
	for i := range o {
		if o[i].key == key {
			o[i].value = value
		}
	}
	return o
}

func (o object) without(key string) object {
	return slices.DeleteFunc(o, func(m member) bool { return m.key == key })
}

func (o object) text() []byte {
	text := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			text = append(text, ',')
		}
		key, _ := json.Marshal(m.key) // a string can't fail
		text = append(append(append(text, key...), ':'), m.value...)
	}
	return append(text, '}')
}

// parseArray returns nil for anything but an array.
func parseArray(text []byte) (elements []json.RawMessage) {
	if json.Unmarshal(text, &elements) != nil {
		return nil
	}
	return elements
}

func arrayText(elements []json.RawMessage) []byte {
	text := []byte{'['}
	for i, element := range elements {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, element...)
	}
	return append(text, ']')
}

// editArray replaces each element of an array. Any other value passes unchanged.
func editArray(text []byte, edit func([]byte) []byte) []byte {
	elements := parseArray(text)
	if elements == nil {
		return text
	}
	for i, element := range elements {
		elements[i] = edit(element)
	}
	return arrayText(elements)
}
