package onnx

import (
	"maps"
	"slices"
	"strings"
)

// harmless lists the attributes that an operator may leave unread, by its name in any domain.
var harmless = map[string][]string{
	// A tensor of rank 4 shows its heads, the softmax is in F32 at least, and rotation within the operator is refused.
	"Attention": {"q_num_heads", "kv_num_heads", "softmax_precision", "rotary_embedding_dim"},

	// These repeat what the shapes of the inputs, or the number of outputs, already say.
	"Conv":                    {"kernel_shape"},
	"ConvInteger":             {"kernel_shape"},
	"ConvTranspose":           {"kernel_shape"},
	"DeformConv":              {"kernel_shape"},
	"DynamicQuantizeLSTM":     {"hidden_size"},
	"EmbedLayerNormalization": {"mask_index_type"},
	"FusedConv":               {"kernel_shape"},
	"GRU":                     {"hidden_size", "output_sequence"},
	"LSTM":                    {"hidden_size", "output_sequence"},
	"Optional":                {"type"},
	"QLinearConv":             {"kernel_shape"},
	"RNN":                     {"hidden_size", "output_sequence"},
	"RotaryEmbedding":         {"num_heads"},
	"Split":                   {"num_outputs"},

	// These permit a lower precision, another order or another algorithm, and do not require it.
	"GroupNormalization": {"stash_type"},
	"LinearAttention":    {"chunk_size"},
	"MatMulBnb4":         {"training_mode"},
	"Range":              {"stash_type"},
	"TopK":               {"sorted"},

	// These apply only to some types, inputs or modes, and are read there.
	"BatchNormalization":  {"is_test"},
	"Cast":                {"saturate", "round_mode"},
	"CastLike":            {"saturate", "round_mode"},
	"DequantizeLinear":    {"axis"},
	"Dropout":             {"seed", "is_test", "ratio"},
	"FusedGemm":           {"activation_alpha", "activation_beta", "activation_gamma"},
	"GroupQueryAttention": {"qk_norm_epsilon"},
	"If":                  {"then_branch", "else_branch"},
	"QuantizeLinear":      {"axis", "saturate"},
	"SplitToSequence":     {"keepdims"},
}

// mayIgnore reports whether an attribute that nothing has read cannot change the node's results.
func (n *node) mayIgnore(name string) bool {
	// The first opsets had a hint for in-place updates, and a flag that permitted broadcasting.
	legacy := n.opset < 7 && (name == "consumed_inputs" || name == "broadcast")
	// ONNX reserves two leading underscores for the notes of tools.
	return legacy || strings.HasPrefix(name, "__") || slices.Contains(harmless[n.proto.GetOpType()], name)
}

// refuseUnread refuses a node that has an input or an attribute that its operator did not read. Operators gain both
// without notice, even within a released opset, and ignoring one would give a wrong result.
func (n *node) refuseUnread() {
	for i := range n.inputs {
		if n.has(i) && !n.readInputs[i] {
			n.refusef("input %d (%q) of the operator is not supported", i, n.proto.Input[i])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n.attributes)) {
		if !n.readAttributes[name] && !n.mayIgnore(name) {
			n.refusef("the attribute %s is not supported", name)
		}
	}
}
