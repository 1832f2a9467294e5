// Package lower holds the passes over the tensor IR whose result depends on the kind of machine.
package lower
