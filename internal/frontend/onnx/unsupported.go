package onnx

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend/onnx/onnxpb"
)

// UnsupportedError lists all the operators of a model that cannot be imported.
type UnsupportedError struct {
	// Operators are sorted, and spelled as in "TfIdfVectorizer" and "ai.onnx.ml.TreeEnsemble".
	Operators []string
}

func (e *UnsupportedError) Error() string {
	noun := "operators"
	if len(e.Operators) == 1 {
		noun = "operator"
	}
	return fmt.Sprintf("unsupported %s: %s (docs/onnx.md lists those that are supported)", noun, strings.Join(e.Operators, ", "))
}

// unsupported searches a graph, its subgraphs and the functions that it calls. It returns nil if all is well.
func (im *importer) unsupported(g *onnxpb.Graph, top *frame) *UnsupportedError {
	missing, visited := map[string]bool{}, map[*onnxpb.Function]bool{}
	var search func(nodes []*onnxpb.Node, opsets map[string]int)
	search = func(nodes []*onnxpb.Node, opsets map[string]int) {
		for _, p := range nodes {
			for _, a := range p.Attribute {
				search(a.G.GetNode(), opsets)
			}
			switch op, f := im.resolve(p, opsets); {
			case op == nil && f == nil:
				missing[format.Printable(qualifiedName(p))] = true
			case f != nil && !visited[f]:
				visited[f] = true
				search(f.Node, opsetsOf(f.OpsetImport, opsets))
			}
		}
	}
	if search(g.Node, top.opsets); len(missing) == 0 {
		return nil
	}
	return &UnsupportedError{slices.Sorted(maps.Keys(missing))}
}

func qualifiedName(p *onnxpb.Node) string {
	if domain := domainOf(p.GetDomain()); domain != "" {
		return domain + "." + p.GetOpType()
	}
	return p.GetOpType()
}
