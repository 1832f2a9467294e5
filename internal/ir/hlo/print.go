package hlo

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/internal/format"
)

func (m *Module) String() string {
	var text strings.Builder
	for _, f := range m.Funcs {
		text.WriteString(f.String())
	}
	return text.String()
}

func (f *Func) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "func %q", f.Name)
	f.Body.print(&text, "")
	text.WriteByte('\n')
	return text.String()
}

func (v *Value) name() string { return fmt.Sprintf("%%%d", v.ID) }

func list(values []*Value, show func(*Value) string) string {
	items := make([]string, len(values))
	for i, v := range values {
		items[i] = show(v)
	}
	return strings.Join(items, ", ")
}

func (b *Block) print(text *strings.Builder, indent string) {
	fmt.Fprintf(text, "(%s) {\n", list(b.Params, (*Value).String))
	for _, v := range b.Values {
		fmt.Fprintf(text, "%s  %s = %v(%s)", indent, v.name(), v.Op, list(v.Args, (*Value).name))
		switch attr := v.Attr.(type) {
		case nil:
		case string:
			fmt.Fprintf(text, " %q", attr)
		case *format.Import:
			fmt.Fprintf(text, " %q", attr.Name)
		case *Kernel:
			fmt.Fprint(text, " ", strings.ReplaceAll(attr.String(), "\n", "\n  "+indent))
		default:
			fmt.Fprintf(text, " %v", attr)
		}
		if !v.Op.Is(Tuple) {
			fmt.Fprintf(text, " : %v", v.Type)
		} else if len(v.Tuple) > 0 {
			fmt.Fprintf(text, " : %v", v.Tuple)
		}
		for _, inner := range v.Blocks {
			text.WriteByte(' ')
			inner.print(text, indent+"  ")
		}
		if v.Loc != nil {
			fmt.Fprintf(text, "  // %v", v.Loc)
		}
		text.WriteByte('\n')
	}
	fmt.Fprintf(text, "%s  return %s\n%s}", indent, list(b.Results, (*Value).name), indent)
}
