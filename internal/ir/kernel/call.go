package kernel

// Address returns a pointer to the start of m.
func (b *Builder) Address(m *Memory) *Value { return b.pure(Value{Op: Address, Memory: m}) }

// Call calls a function of a linked file, which returns nothing. Each argument is an Address or a scalar.
func (b *Builder) Call(symbol string, args ...*Value) {
	b.append(&Value{Op: Call, Symbol: symbol, Args: args})
}
