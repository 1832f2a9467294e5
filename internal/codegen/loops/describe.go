package loops

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/ir/formula"
)

// Describe formats a schedule, which is a tree of structs, with a line for each. It leaves out the fields that are zero or
// are tagged describe:"-", and calls each node what the region's own text calls it.
func Describe(r *formula.Region, schedule any) string {
	d := describer{numbers: map[*formula.Node]int{}}
	for _, part := range r.Parts() {
		for i, n := range slices.Collect(part.Nodes()) {
			d.numbers[n] = i
		}
	}
	d.record(reflect.Indirect(reflect.ValueOf(schedule)), "\n  ")
	return strings.TrimSpace(d.text.String())
}

type describer struct {
	text    strings.Builder
	numbers map[*formula.Node]int
}

// record writes the plain fields of a struct, and then each struct within it on a further line.
func (d *describer) record(v reflect.Value, newline string) {
	var nested []func()
	for field, value := range v.Fields() {
		if value.IsZero() || field.Tag.Get("describe") == "-" {
			continue
		}
		if text, plain := d.plain(value); plain {
			fmt.Fprintf(&d.text, " %s=%s", field.Name, text)
			continue
		}
		for _, item := range items(value) {
			nested = append(nested, func() {
				d.text.WriteString(newline + field.Name)
				d.record(reflect.Indirect(item), newline+"  ")
			})
		}
	}
	for _, write := range nested {
		write()
	}
}

// plain formats a value that is not a struct of the schedule, nor a list of those.
func (d *describer) plain(v reflect.Value) (text string, ok bool) {
	switch x := v.Interface().(type) {
	case *formula.Node:
		return fmt.Sprint("n", d.numbers[x]), true
	case fmt.Stringer:
		return x.String(), true
	}
	if v.Kind() != reflect.Slice && v.Kind() != reflect.Array {
		return fmt.Sprint(v), reflect.Indirect(v).Kind() != reflect.Struct
	}
	var texts []string
	for _, item := range items(v) {
		if text, ok = d.plain(item); !ok {
			return "", false
		}
		texts = append(texts, text)
	}
	return "[" + strings.Join(texts, " ") + "]", true
}

// items returns the elements of a list, or else the value itself.
func items(v reflect.Value) (all []reflect.Value) {
	if v.Kind() != reflect.Slice && v.Kind() != reflect.Array {
		return []reflect.Value{v}
	}
	for _, item := range v.Seq2() {
		all = append(all, item)
	}
	return all
}

func (a Axis) String() string {
	text := strings.Trim(fmt.Sprint(a.Vars), "[]") + "<" + a.Extent.String()
	if a.Lanes > 1 {
		text += fmt.Sprint(" lanes ", a.Lanes)
	}
	if a.Unroll > 1 {
		text += fmt.Sprint(" unroll ", a.Unroll)
	}
	return "(" + text + ")"
}
