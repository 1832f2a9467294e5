package kernel

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
)

func (f *Func) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "kernel %s {\n", f.Name)
	for _, m := range f.Buffers {
		fmt.Fprintf(&text, "  %s []%v\n", m.Name, m.Elem)
	}
	for _, m := range f.Locals {
		if fmt.Fprintf(&text, "  %s [%d]%v", m.Name, m.Len, m.Elem); m.Shared {
			text.WriteString(" shared")
		}
		text.WriteByte('\n')
	}
	f.Body.print(&text, "  ")
	text.WriteString("}\n")
	return text.String()
}

func (v *Value) String() string {
	switch {
	case v.Op != Const:
		return fmt.Sprintf("%%%d", v.ID)
	case v.Type.Elem.Is(dtype.Float):
		return fmt.Sprint(v.Type.Elem.Decode(v.Imm))
	}
	return fmt.Sprint(v.Signed())
}

func (b *Block) print(text *strings.Builder, indent string) {
	for _, v := range b.Values {
		if v.Op == Const {
			continue
		}
		if text.WriteString(indent); v.Type.Lanes > 0 {
			fmt.Fprintf(text, "%v %v = ", v, v.Type)
		}
		if text.WriteString(v.Op.String()); v.Memory != nil {
			fmt.Fprint(text, " ", v.Memory.Name)
		}
		if v.Symbol != "" {
			fmt.Fprint(text, " ", v.Symbol)
		}
		for _, arg := range v.Args {
			fmt.Fprint(text, " ", arg)
		}
		if v.Op == Size || v.Op == Extract || v.Imm != 0 {
			fmt.Fprint(text, " ", v.Imm)
		}
		for _, inner := range v.Blocks {
			text.WriteString(" {\n")
			inner.print(text, indent+"  ")
			text.WriteString(indent + "}")
		}
		text.WriteByte('\n')
	}
}
