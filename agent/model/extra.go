package model

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
)

// UnknownFields is a JSON object with sorted keys, or "" if it would be empty. It is
// text so that a struct which holds it can still be compared.
type UnknownFields string

// DecodeKeeping reads data into a struct, and returns the fields that the struct lacks.
// If T has an UnmarshalJSON method that calls Decode, pass a type defined from T.
func DecodeKeeping[T any](data []byte, into *T) (UnknownFields, error) {
	if err := json.Unmarshal(data, into); err != nil {
		return "", err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return "", err
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		// encoding/json ignores case, so any spelling has been read into the struct.
		maps.DeleteFunc(fields, func(key string, _ json.RawMessage) bool { return strings.EqualFold(key, name) })
	}
	if len(fields) == 0 {
		return "", nil
	}
	text, err := json.Marshal(fields)
	return UnknownFields(text), err
}

// EncodeKeeping writes a struct's own fields, and then the given ones.
func EncodeKeeping[T any](value T, fields UnknownFields) ([]byte, error) {
	text, err := json.Marshal(value)
	switch {
	case err != nil || fields == "":
		return text, err
	case string(text) == "{}":
		return []byte(fields), nil
	}
	return append(append(text[:len(text)-1], ','), fields[1:]...), nil
}
